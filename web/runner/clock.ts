import { createSubscriber } from 'svelte/reactivity';

const subscribe = createSubscriber((update) => {
  const ticker = setInterval(update, 1000);
  return () => clearInterval(ticker);
});

/** `Date.now()`, which whatever reads it follows each second. They all share one timer. */
export function currentTime(): number {
  subscribe();
  return Date.now();
}
