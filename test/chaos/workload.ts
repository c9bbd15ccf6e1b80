import { prompt } from '../support/runs.js';

export const LINES_PRINTED = 20;

/** How often each playbook is started. Those that hang can end only by a cancel. */
export const FINITE = { shell: 8, ssh: 2, ask: 6, loop: 2, parent: 2, locked: 3, retry: 1, nap: 1 };
export const HANGING = { hang: 1, 'hang-below': 1, 'hang-locked': 1 };

export type Kind = keyof typeof FINITE | keyof typeof HANGING;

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
};

/** Every execution writes `begin` and `end` to the ledger with its pid, and prints that pid first. */
export function playbooksFor(ledger: string) {
  function step(id: string, work: string, { path = id, note = '-', ...more }: Record<string, any> = {}) {
    const write = (what: string) => `echo "${what} {{ run.id }} ${path} $$ ${note}" >> '${ledger}'`;
    const run = [write('begin'), 'echo $$', work, write('end')].join('\n');
    return { id, type: 'shell', target: 'local', run, ...more };
  }
  const call = (id: string) => ({
    id: 'call',
    type: 'subplaybook',
    target: 'local',
    playbook: `service_runbook:${id}`,
    with: { n: '{{ inputs.n }}' },
  });
  const lock = 'key-{{ inputs.key }}';
  const holding = { note: lock };
  const hang = (more?: object) => step('hang', 'sleep 3000 & echo hanging; sleep 3000', more);
  const playbooks = {
    shell: { steps: [step('work', 'sleep 0.2'), step('count', `printf '%s\\n' {1..${LINES_PRINTED}}`)] },
    ssh: { steps: [step('remote', 'sleep 0.2', { type: 'ssh', target: 'host:box' })] },
    ask: { steps: [prompt('name'), step('use', ':', { note: '{{ outputs.name }}' })] },
    loop: {
      steps: [step('each', 'sleep 0.1', { path: 'each[{{ index }}]', for_each: [1, 2, 3], concurrency: 2 })],
    },
    parent: { steps: [call('ask'), step('after', ':')] },
    locked: { lock, steps: [step('enter', 'sleep 0.05', holding), step('leave', ':', holding)] },
    retry: {
      steps: [
        step('flaky', '[ -e "tried-{{ run.id }}" ] || { : > "tried-{{ run.id }}"; exit 1; }', {
          retry: { attempts: 3, delay: '200ms' },
        }),
      ],
    },
    nap: { steps: [{ id: 'nap', type: 'sleep', duration: '1200ms' }, step('woken', ':')] },
    hang: { steps: [hang()], finally: [step('tidy', ':')] },
    'hang-below': { steps: [call('hang')] },
    'hang-locked': { lock, steps: [hang(holding)] },
  };
  const inputs = [{ name: 'n' }, { name: 'key', default: '0' }];
  return Object.fromEntries(Object.entries(playbooks).map(([id, runtime]) => [id, { inputs, ...runtime }]));
}
