import { createStore } from '@xstate/store';
import { createClient } from '#client/index';
import { Transport } from '#client/transport';
import type { Actor } from '#protocol/actor';
import { INTERNAL_PREFIX, type InboxItem } from '#protocol/console';
import { ApiError, messageOf } from '#protocol/errors';
import { readable } from 'svelte/store';

export const api = createClient({ url: '' });
export const internal = new Transport({ url: '' }, INTERNAL_PREFIX);
const transport = new Transport({ url: '' });

interface Visit {
  /** Null once it is known that nobody is signed in. */
  readonly actor?: Actor | null;
  readonly inbox?: readonly InboxItem[];
  readonly fault?: string | undefined;
}

const store = createStore({
  context: {} as Visit,
  on: { learnt: (visit: Visit, { news }: { news: Visit }) => ({ ...visit, ...news }) },
});
const learn = (news: Visit): void => store.send({ type: 'learnt', news });

export const visit = readable(store.getSnapshot().context, (set) => {
  set(store.getSnapshot().context);
  return store.subscribe(({ context }) => set(context)).unsubscribe;
});

/** Finds out who is signed in and what waits for them. This is also how the console notices that a session has ended. */
export async function refresh(): Promise<void> {
  const known = store.getSnapshot().context.actor;
  if (known === null) return;
  try {
    const actor = known ?? (await transport.get<Actor>('/session'));
    learn({ actor, fault: undefined, inbox: (await internal.get<{ items: InboxItem[] }>('/inbox')).items });
  } catch (error) {
    learn(
      error instanceof ApiError && error.status === 401
        ? { actor: null, fault: undefined }
        : { fault: messageOf(error) },
    );
  }
}

export async function signIn(proof: { token: string } | { code: string }): Promise<void> {
  learn({ actor: await transport.read<Actor>(await transport.change('POST', '/session', proof)) });
  await refresh();
}

export async function signOut(): Promise<void> {
  await transport.change('DELETE', '/session');
  // Under a proxy's identity there is no session to end, and the new page finds that out.
  location.assign('/');
}
