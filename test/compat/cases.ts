import { approval, group, note, playbookText, projectFiles, prompt, set, shell } from '../support/runs.js';

/** Long enough to outlast the recording, and over by the time that a test opens it. */
const PAUSE = '40s';
/** The longest duration that there is. */
const FOR_EVER = '3650d';

export const VAULT_SECRET = 'kept-in-the-vault';

const before = shell('before', `${note('before')}; echo kept`);
const after = (what = '{{ outputs.before.stdout }}') => shell('after', note(`after ${what}`));
/** Only the project that opens a recording has this file. */
const REOPENED = 'test -e reopened';
const hang = shell('hang', `${REOPENED} || { echo hanging; sleep 300; }; ${note('hang')}`);
const ASKS = { event: 'awaiting_input' };
const ENDS = { event: 'run_completed' };

/**
 * The runs of a recorded database. Add cases, and never change one, since earlier releases have recorded it.
 *
 * - `steps` (or a whole `runtime`) and `inputs` are the run.
 * - `until` is the event at which it is left, and `first` the answers that it is given before that.
 * - `answers` finish it later. It then ends as `state`, and the steps that ran since wrote `ledger`.
 */
export const CASES = {
  completed: {
    runtime: {
      steps: [before, set('big', '{{ 9007199254740993 }}'), shell('skipped', 'true', { when: 'false' })],
      outputs: [{ name: 'said', value: '{{ outputs.before.stdout }}' }],
      report: 'Naïve **{{ run.outcome }}**',
    },
    until: ENDS,
  },
  failed: { steps: [before, shell('fail', 'echo broken >&2; exit 3')], until: ENDS, state: 'failed' },
  rejected: { steps: [approval('ok')], first: [['ok', 'reject']], until: ENDS, state: 'failed' },
  cancelled: { steps: [prompt('name')], cancel: true, until: ENDS, state: 'cancelled' },
  prompt: {
    steps: [before, prompt('count', { schema: { type: 'integer' } }), after('{{ outputs.count + 1 }}')],
    until: ASKS,
    answers: [['count', 41]],
    ledger: ['after 42'],
  },
  'half-approved': {
    steps: [before, approval('ok', { min_approvals: 2 }), after()],
    first: [['ok', 'approve']],
    until: ASKS,
    answers: [['ok', 'approve']],
    ledger: ['after kept'],
  },
  secrets: {
    runtime: {
      inputs: [{ name: 'given', sensitive: true }],
      steps: [
        prompt('typed', { type: 'prompt_secret' }),
        shell('made', 'echo made-by-a-step | tr a-z A-Z', { sensitive: true }),
        prompt('later', { type: 'prompt_secret' }),
        after(
          '{{ secrets.stored }} {{ secrets.given }} {{ secrets.typed }} {{ outputs.made.stdout }} {{ secrets.later }}',
        ),
      ],
    },
    inputs: { given: 'given-at-the-start' },
    first: [['typed', 'typed-at-a-prompt']],
    until: { ...ASKS, step_id: 'later' },
    answers: [['later', 'typed-afterwards']],
    ledger: [`after ${VAULT_SECRET} given-at-the-start typed-at-a-prompt MADE-BY-A-STEP typed-afterwards`],
  },
  sleep: {
    steps: [before, { id: 'nap', type: 'sleep', duration: PAUSE }, after()],
    until: { event: 'step_started', step_id: 'nap' },
    ledger: ['after kept'],
  },
  retry: {
    steps: [
      before,
      shell('try', `echo trying; ${REOPENED}`, { retry: { attempts: 2, delay: PAUSE } }),
      after(),
    ],
    until: { event: 'stdout', step_id: 'try' },
    ledger: ['after kept'],
  },
  poll: {
    steps: [
      before,
      shell('look', `echo looking; ${REOPENED}`, { until: 'true', every: PAUSE, timeout: FOR_EVER }),
      after(),
    ],
    until: { event: 'stdout', step_id: 'look' },
    ledger: ['after kept'],
  },
  'lock-holder': {
    runtime: { lock: 'one', steps: [before, prompt('name'), after()] },
    until: ASKS,
    answers: [['name', 'x']],
    ledger: ['after kept'],
  },
  'lock-waiter': {
    runtime: { lock: 'one', steps: [before, after()] },
    until: { event: 'run_started' },
    ledger: ['before', 'after kept'],
  },
  parent: {
    steps: [
      before,
      { id: 'call', type: 'subplaybook', target: 'local', playbook: 'service_runbook:child' },
      after('{{ outputs.call.name }}'),
    ],
    until: ASKS,
    answers: [['name', 'from-the-child']],
    ledger: ['after from-the-child'],
  },
  loop: {
    steps: [
      group('each', [prompt('name'), after('{{ item }} {{ outputs.name }}')], { for_each: ['a', 'b', 'c'] }),
      shell('all', note('{{ outputs.each[0].name }}')),
    ],
    first: [['each[0]/name', 'one']],
    until: { ...ASKS, step_id: 'each[1]/name' },
    answers: [
      ['each[1]/name', 'two'],
      ['each[2]/name', 'three'],
    ],
    ledger: ['after b two', 'after c three', 'one'],
  },
  finally: {
    runtime: { steps: [shell('fail', 'exit 1')], finally: [prompt('name'), after('{{ run.outcome }}')] },
    until: ASKS,
    answers: [['name', 'x']],
    state: 'failed',
    ledger: ['after failed'],
  },
  recovering: {
    steps: [before, hang, after()],
    when: 'before the first crash',
    until: { ...ASKS, reason: 'recovery' },
    answers: [['hang', 'skip']],
    ledger: ['after kept'],
  },
  interrupted: {
    steps: [before, hang, after()],
    until: { event: 'stdout', step_id: 'hang' },
    answers: [['hang', 'resume']],
    ledger: ['hang', 'after kept'],
  },
  'unread-answer': {
    steps: [prompt('name'), after('{{ outputs.name }}')],
    until: ASKS,
    last: [['name', 'in-the-inbox']],
    ledger: ['after in-the-inbox'],
  },
  pending: { steps: [before, after()], when: 'with no server', ledger: ['before', 'after kept'] },
};

const CHILD = { steps: [prompt('name')], outputs: [{ name: 'name', value: '{{ outputs.name }}' }] };
const SCHEDULE = { triggers: [{ id: 'leap', type: 'cron', schedule: '0 0 29 2 *' }] };

export const FILES = {
  ...projectFiles(
    {
      child: CHILD,
      ...Object.fromEntries(
        Object.entries(CASES).map(([name, { steps, runtime }]) => [
          name,
          { timeout: FOR_EVER, steps, ...runtime },
        ]),
      ),
    },
    { runtime: { event_retention: FOR_EVER, lease: '5s' } },
  ),
  'playbooks/scheduled.yaml': playbookText('scheduled', { steps: [set('one', 1)] }, SCHEDULE),
};

/** Gives each answer when its question is open. A sub-run's question is known by the end of its id. */
export async function answerAll(api, runId: string, answers = []) {
  for (const [step, value] of answers) {
    for await (const { event, step_id, prompt_id } of api.watch(runId)) {
      if (event !== 'awaiting_input' || !`/${step_id}`.endsWith(`/${step}`)) continue;
      await api.answer(runId, { step_id, prompt_id, value });
      break;
    }
  }
}
