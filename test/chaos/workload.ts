import { setTimeout as delay } from 'node:timers/promises';
import { agent } from '../agent/agent.js';
import { group, prompt } from '../support/runs.js';

export const LINES_PRINTED = 20;

/** How often each playbook is started. Those that hang can end only by a cancel. */
export const FINITE = { shell: 8, ssh: 2, ask: 6, loop: 2, parent: 2, locked: 3, retry: 1, nap: 1 };
export const HANGING = { hang: 1, 'hang-below': 1, 'hang-locked': 1, 'hang-undo': 1 };
/** These fail, hold or ask for work by hand, so how they end is up to the operator. */
export const STEERED = {
  held: 2,
  'held-loop': 1,
  guided: 1,
  manual: 1,
  pair: 2,
  undo: 1,
  'undo-loop': 1,
  'undo-below': 1,
  'undo-whole': 1,
  'undo-held': 1,
  'undo-slow': 2,
};

/** These have steps that may begin only on a person's word. */
export const GATED = { model: 3, confirmed: 2 };

export type Kind = keyof (typeof FINITE & typeof HANGING & typeof STEERED & typeof GATED);

/** By such a step, the one whose question lets it begin. */
export const GATE_OF = { 'triage/mend[0]': 'triage/approve-mend[0]', first: 'first', second: 'second' };

/** It is read-only, so it runs again unasked after an interruption. */
export const REPEATABLE = 'triage/look[0]';

/** The model looks, mends, and replies. Each turn takes long enough for a fault to meet it. */
export function turnFor({ messages }) {
  const name = ['look', 'mend'][(messages.length - 1) / 2];
  return { thinks: 1, text: ['So', delay(100), '.'], calls: name ? [{ name, input: {} }] : [] };
}

/** The steps that a completed run has been through. */
export const STEPS_OF = {
  shell: ['work', 'count'],
  ssh: ['remote'],
  ask: ['name', 'use'],
  loop: ['each', 'each[0]', 'each[1]', 'each[2]'],
  parent: ['call', 'after'],
  locked: ['enter', 'leave'],
  retry: ['flaky'],
  nap: ['nap', 'woken'],
  held: ['a', 'shaky', 'b', 'tidy'],
  'held-loop': ['each', 'each[0]', 'each[1]', 'each[2]', 'tidy'],
  guided: ['a', 'call', 'tidy'],
  shaky: ['a', 'shaky', 'tidy'],
  manual: ['a', 'by-hand', 'b'],
  pair: ['both', 'both/left', 'both/right', 'after'],
  sound: ['a', 'b'],
  undo: ['a', 'plain', 'b', 'c', 'boom', 'tidy'],
  'undo-loop': ['each', 'each[0]', 'each[1]', 'each[2]', 'boom', 'tidy'],
  'undo-below': ['a', 'call', 'tidy'],
  'undo-whole': ['call', 'first', 'first/a', 'second', 'second/a', 'second/b', 'second/boom', 'tidy'],
  'undo-held': ['a', 'b', 'c', 'boom', 'tidy'],
  'undo-slow': ['a', 'b', 'boom'],
  model: [
    ...['turn[0]', 'look[0]', 'turn[1]', 'approve-mend[0]', 'mend[0]', 'turn[2]'].map((id) => `triage/${id}`),
    'triage',
    'after',
  ],
  confirmed: ['first', 'second'],
};

/** The steps that have an undo, in the order in which they are to be taken back. */
export const UNDO_ORDER = {
  held: ['b', 'a'],
  'held-loop': ['each[2]', 'each[1]', 'each[0]'],
  guided: ['a'],
  shaky: ['a'],
  manual: ['by-hand', 'a'],
  sound: ['b', 'a'],
  undo: ['c', 'b', 'a'],
  'undo-loop': ['each[2]', 'each[1]', 'each[0]'],
  'undo-below': ['a'],
  'undo-whole': ['second/b', 'second/a', 'first/a', 'first', 'call'],
  'undo-held': ['c', 'b', 'a'],
  'undo-slow': ['b', 'a'],
  'hang-undo': ['b', 'a'],
};

export const isUndo = (path: string) => path.endsWith('/undo');
export const isCleanUp = (path: string) => isUndo(path) || path === 'tidy';

/** Every execution writes `begin` and `end` to the ledger with its pid, and prints that pid first. */
export function playbooksFor(ledger: string) {
  function step(id: string, work: string, { path = id, note = '-', ...more }: Record<string, any> = {}) {
    const write = (what: string) => `echo "${what} {{ run.id }} ${path} $$ ${note}" >> '${ledger}'`;
    const run = [write('begin'), 'echo $$', work, write('end')].join('\n');
    return { id, type: 'shell', target: 'local', run, ...more };
  }
  /** An undo notes the pid in the result that it read, which tells what execution it takes back. */
  function undoOf(path: string, { work = 'sleep 0.05', ...more }: Record<string, any> = {}) {
    const note = "{{ has(result.stdout) ? result.stdout : 'unknown' }}";
    const { id: _, ...undo } = step('undo', work, { path: `${path}/undo`, note, ...more });
    return undo;
  }
  const undoable = (id: string, { path = id, work = 'sleep 0.05', ...more }: Record<string, any> = {}) =>
    step(id, work, { path, undo: undoOf(path), ...more });
  const call = (id: string, more?: object) => ({
    id: 'call',
    type: 'subplaybook',
    target: 'local',
    playbook: `service_runbook:${id}`,
    with: { n: '{{ inputs.n }}' },
    ...more,
  });
  const lock = 'key-{{ inputs.key }}';
  const holding = { note: lock };
  const hang = (more?: object) => step('hang', 'sleep 3000 & echo hanging; sleep 3000', more);
  const failOnce = '[ -e "tried-{{ run.id }}" ] || { : > "tried-{{ run.id }}"; exit 1; }';
  const boom = (path = 'boom') => step('boom', 'false', { path });
  const tidy = [step('tidy', ':')];
  const ssh = { type: 'ssh', target: 'host:box' };
  const items = { path: 'each[{{ index }}]', for_each: [1, 2, 3], concurrency: 2 };
  const byHand = { id: 'by-hand', type: 'manual', instructions: 'Do it.' };
  const tool = (id: string, more?: object) =>
    step(id, 'sleep 0.1', { path: `triage/${id}[0]`, description: `Runs ${id}.`, ...more });
  const playbooks = {
    shell: { steps: [step('work', 'sleep 0.2'), step('count', `printf '%s\\n' {1..${LINES_PRINTED}}`)] },
    ssh: { steps: [step('remote', 'sleep 0.2', ssh)] },
    ask: {
      steps: [prompt('name'), step('use', ':', { note: "{{ has(outputs.name) ? outputs.name : '-' }}" })],
    },
    loop: { steps: [step('each', 'sleep 0.1', items)] },
    parent: { steps: [call('ask'), step('after', ':')] },
    locked: { lock, steps: [step('enter', 'sleep 0.05', holding), step('leave', ':', holding)] },
    // Interrupted attempts count too, and must not use up the one that is to succeed.
    retry: { steps: [step('flaky', failOnce, { retry: { attempts: 20, delay: '200ms' } })] },
    nap: { steps: [{ id: 'nap', type: 'sleep', duration: '1200ms' }, step('woken', ':')] },
    model: { steps: [agent([tool('look', { read_only: true }), tool('mend')]), step('after', ':')] },
    confirmed: {
      steps: ['first', 'second'].map((id) => step(id, 'sleep 0.1', { confirm: true, carry: true })),
    },
    hang: { steps: [hang()], finally: tidy },
    'hang-below': { steps: [call('hang')] },
    'hang-locked': { lock, steps: [hang(holding)] },
    'hang-undo': { steps: [undoable('a'), undoable('b'), hang()], finally: tidy },
    held: {
      lock,
      steps: [
        undoable('a', holding),
        step('shaky', failOnce, { ...holding, on_error: 'ask' }),
        undoable('b', holding),
      ],
      finally: [step('tidy', ':', holding)],
    },
    'held-loop': {
      steps: [undoable('each', { ...items, work: `[ {{ index }} != 1 ] || ${failOnce}`, on_error: 'ask' })],
      finally: tidy,
    },
    guided: { steps: [undoable('a'), call('shaky')], finally: tidy },
    shaky: { steps: [undoable('a'), step('shaky', failOnce)], finally: tidy },
    manual: { steps: [undoable('a'), { ...byHand, undo: undoOf('by-hand', { note: '-' }) }, step('b', ':')] },
    pair: {
      steps: [
        group('both', [call('sound', { id: 'left' }), call('sound', { id: 'right' })], { parallel: true }),
        step('after', ':'),
      ],
    },
    sound: { steps: [undoable('a'), undoable('b')] },
    undo: {
      steps: [
        undoable('a'),
        step('plain', ':'),
        undoable('b', { ...ssh, undo: undoOf('b', ssh) }),
        undoable('c'),
        boom(),
      ],
      finally: tidy,
    },
    'undo-loop': { steps: [undoable('each', items), boom()], finally: tidy },
    'undo-below': { steps: [undoable('a'), call('undo-loop')], finally: tidy },
    // A sub-run and a group that have completed are taken back whole. The group that fails undoes its own steps.
    'undo-whole': {
      steps: [
        call('sound', { undo: undoOf('call', { note: '-' }) }),
        group('first', [undoable('a', { path: 'first/a' })], { undo: undoOf('first', { note: '-' }) }),
        group('second', [
          undoable('a', { path: 'second/a' }),
          undoable('b', { path: 'second/b' }),
          boom('second/boom'),
        ]),
      ],
      finally: tidy,
    },
    // Faults often meet these in mid-step or mid-undo, which leaves an outcome unknown.
    'undo-slow': {
      steps: [
        undoable('a'),
        undoable('b', { work: 'sleep 1.2', undo: undoOf('b', { work: 'sleep 0.5' }) }),
        boom(),
      ],
    },
    'undo-held': {
      steps: [undoable('a'), undoable('b', { undo: undoOf('b', { work: failOnce }) }), undoable('c'), boom()],
      finally: tidy,
    },
  };
  const inputs = [{ name: 'n' }, { name: 'key', default: '0' }];
  return Object.fromEntries(Object.entries(playbooks).map(([id, runtime]) => [id, { inputs, ...runtime }]));
}
