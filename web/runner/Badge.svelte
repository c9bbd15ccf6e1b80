<script lang="ts">
  import { wordsFor } from './words';

  let { state, iconOnly = false }: { state: string; iconOnly?: boolean } = $props();

  const MARKS: Record<string, string> = {
    completed: 'm5 8.2 2 2 4-4.4',
    kept: 'm5 8.2 2 2 4-4.4',
    failed: 'm5.7 5.7 4.6 4.6m0-4.6-4.6 4.6',
    cancelled: 'M6.2 6.2h3.6v3.6H6.2z',
    cancelling: 'M6.2 6.2h3.6v3.6H6.2z',
    abandoning: 'M6.2 6.2h3.6v3.6H6.2z',
    awaiting_input: 'M6.5 5.7v4.6m3-4.6v4.6',
    paused: 'M6.5 5.7v4.6m3-4.6v4.6',
    pausing: 'M6.5 5.7v4.6m3-4.6v4.6',
    undone: 'M11 8H5m2.3-2.3L5 8l2.3 2.3',
    completed_with_failures: 'M8 4.7v4m0 2.5v.1',
    left_undone: 'M8 4.7v4m0 2.5v.1',
    broken_rules: 'M8 4.7v4m0 2.5v.1',
    skipped: 'M5.5 8h5',
    not_reached: 'M5.5 8h5',
    waiting_for_a_lock: 'M8 4.5V8l2.3 1.5',
    overdue: 'M8 4.5V8l2.3 1.5',
  };
  const kind = $derived(state === 'failed:cancelled' ? 'cancelled' : state.replace(/:.*/, ''));
</script>

<span class={['badge', kind, { pill: !iconOnly }]}>
  <svg viewBox="0 0 16 16" aria-hidden="true"><circle cx="8" cy="8" r="6.75" /><path d={MARKS[kind]} /></svg>
  <span class={{ unseen: iconOnly }}>{wordsFor(state)}</span>
</span>

<style>
  .badge {
    display: inline-flex;
    position: relative;
    flex: none;
    gap: 6px;
    align-items: center;
    color: var(--soft);
    white-space: nowrap;
  }
  .pill {
    padding: 2px 10px 2px 6px;
    border-radius: 99px;
    background: color-mix(in srgb, currentColor 9%, var(--card));
    font-size: 12.5px;
    font-weight: 600;
  }
  svg {
    width: 16px;
    height: 16px;
    fill: none;
    stroke: currentColor;
    stroke-width: 1.5;
    stroke-linecap: round;
    stroke-linejoin: round;
  }
  .completed {
    color: var(--green);
  }
  .failed,
  .left_undone,
  .broken_rules {
    color: var(--red);
  }
  .completed_with_failures,
  .awaiting_input,
  .paused,
  .pausing,
  .cancelling,
  .abandoning,
  .overdue {
    color: var(--amber);
  }
  .running {
    color: var(--blue);
  }
  .not_loaded circle,
  .not_reached circle,
  .pending circle {
    stroke-dasharray: 1.5 3.2;
  }
  .running circle {
    stroke-dasharray: 28 15;
  }
  @media (prefers-reduced-motion: no-preference) {
    .running svg {
      animation: turn 1s steps(12) infinite;
    }
  }
  @keyframes turn {
    to {
      rotate: 1turn;
    }
  }
</style>
