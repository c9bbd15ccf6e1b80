import { agent, NAME, reader, tool } from '../agent/agent.js';
import { approval, call, group, note, prompt, set, shell } from '../support/runs.js';

/** Long enough to outlast the recording, and over by the time that a test opens it. */
const PAUSE = '10m';
/** The longest duration that there is. */
export const FOR_EVER = '3650d';

export const VAULT_SECRET = 'kept-in-the-vault';

const before = shell('before', `${note('before')}; echo kept`);
const after = (what = '{{ outputs.before.stdout }}') => shell('after', note(`after ${what}`));
/** Only the project that opens a recording has this file. */
const REOPENED = 'test -e reopened';
const hang = shell('hang', `${REOPENED} || { echo hanging; sleep 300; }; ${note('hang')}`);
const shaky = (more?: object) => shell('shaky', `${REOPENED}; ${note('shaky')}`, more);
const undoable = (id: string, undo = note(`undo ${id} {{ result.stdout }}`)) =>
  shell(id, `echo did-${id}`, { undo: { run: undo } });
export const ASKS = { event: 'awaiting_input' };
const ENDS = { event: 'run_completed' };

/**
 * The runs of a recorded database. Add cases, and never change one, since earlier releases have recorded it.
 *
 * - `steps` (or a whole `runtime`, and its `page`), `inputs` and the rest of its `request` are the run. With `rerunOf`
 *   it is instead a rerun of that case.
 * - `until` is the event at which it is left, and `first` the answers that it is given before that.
 * - `last` answers and `cancelLast` come when no server is left to read them.
 * - `answers` finish it later. It then ends as `state`, with the fields of `shows`, and the steps that ran since wrote `ledger`.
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

  // Recorded since 0.2.0.
  undone: { steps: [undoable('a'), before, shell('fail', 'exit 1')], until: ENDS, state: 'failed' },
  held: {
    steps: [before, shaky({ on_error: 'ask' }), after()],
    until: { ...ASKS, reason: 'failure' },
    answers: [['shaky', 'retry']],
    ledger: ['shaky', 'after kept'],
  },
  guided: {
    steps: [undoable('a'), shaky(), shell('fail', 'exit 1')],
    request: { guided: true },
    until: { ...ASKS, reason: 'failure' },
    answers: [
      ['shaky', 'retry'],
      ['fail', 'abort'],
    ],
    state: 'failed',
    ledger: ['shaky', 'undo a did-a'],
  },
  paused: {
    steps: [before, call('child'), after('{{ outputs.call.name }}')],
    request: { step: true },
    first: [
      ['before', 'step'],
      ['call', 'step'],
    ],
    until: { ...ASKS, reason: 'paused' },
    answers: [
      ['name', 'continue'],
      ['name', 'unpaused'],
    ],
    ledger: ['after unpaused'],
  },
  manual: {
    steps: [before, { id: 'dns', type: 'manual', instructions: 'Do it.' }, after('{{ outputs.dns.note }}')],
    until: ASKS,
    answers: [['dns', 'done', { comment: 'by-hand' }]],
    ledger: ['after by-hand'],
  },
  page: {
    runtime: { steps: 'body', defaults: { target: 'local' } },
    page: [
      '## Prepare\n\n```sh\nexport PLACE=<place>-carried\n```',
      '## Finish\n\n```sh\necho "$PLACE" <place> >> ledger-{{ run.id }}\n```',
    ].join('\n\n'),
    first: [
      ['prepare', 'fill', { values: { place: 'north' } }],
      ['prepare', 'run'],
    ],
    until: { ...ASKS, reason: 'confirm', step_id: 'finish' },
    answers: [['finish', 'run']],
    ledger: ['north-carried north'],
  },
  'held-undo': {
    steps: [undoable('a'), undoable('b', `${REOPENED}; ${note('undo b')}`), shell('fail', 'exit 1')],
    until: { ...ASKS, reason: 'failure', step_id: 'b/undo' },
    answers: [['b/undo', 'retry']],
    state: 'failed',
    ledger: ['undo b', 'undo a did-a'],
  },
  'unknown-outcome': {
    steps: [undoable('a'), { ...hang, undo: { run: note('undo hang') } }],
    when: 'before the first crash',
    first: [['hang', 'abort']],
    until: { ...ASKS, reason: 'undo' },
    answers: [['hang/undo', 'undo']],
    state: 'failed',
    ledger: ['undo hang', 'undo a did-a'],
  },
  cancelling: {
    runtime: { steps: [before, prompt('name')], finally: [prompt('tidy'), after('{{ run.outcome }}')] },
    cancel: { after: ASKS },
    until: { ...ASKS, step_id: 'tidy' },
    answers: [['tidy', 'x']],
    state: 'cancelled',
    ledger: ['after cancelled'],
  },
  checked: {
    steps: [
      before,
      shell('check', `${note('check')}; echo fine`, { assert: "result.stdout == 'fine'" }),
      shaky(),
      after(),
    ],
    until: ENDS,
    state: 'failed',
  },
  rerun: {
    rerunOf: 'checked',
    until: { ...ASKS, reason: 'rerun' },
    answers: [['@rerun', 'check']],
    ledger: ['check', 'shaky', 'after kept'],
  },
  frozen: {
    steps: [before, approval('ok'), { ...after(), destructive: true }],
    when: 'before the freeze',
    first: [['ok', 'approve']],
    until: { ...ASKS, reason: 'freeze' },
    answers: [['after', 'continue']],
    ledger: ['after kept'],
  },
  later: {
    steps: [before, after()],
    request: { at: '1h' },
    when: 'with no server',
    ledger: ['before', 'after kept'],
  },
  file: {
    steps: [
      shell('make', 'echo in-a-file', { stdout_to: 'made.txt' }),
      prompt('name'),
      shell('use', note('$(cat)'), { stdin: '{{ outputs.make.file }}' }),
    ],
    until: ASKS,
    answers: [['name', 'x']],
    ledger: ['in-a-file'],
  },
  inventory: {
    steps: [prompt('name'), { ...after('{{ item }} {{ vars.site }}'), for_each: '{{ groups.web }}' }],
    request: { limit: 'web-2' },
    until: ASKS,
    answers: [['name', 'x']],
    ledger: ['after web-2 as-recorded'],
  },
  'model-call': {
    steps: [
      agent([
        reader('look', `${note('look')}; echo seen`),
        tool('mend', note('mend {{ args.name }}'), { inputs: [NAME] }),
      ]),
      { ...after('triage'), when: "outputs.triage == '2 results'" },
    ],
    until: ASKS,
    answers: [['approve-mend[0]', 'approve']],
    ledger: ['mend disk', 'after triage'],
  },
  'loop-undo': {
    steps: [
      { ...undoable('each', note('undo {{ item }}')), for_each: ['a', 'b'] },
      prompt('name'),
      shell('fail', 'exit 1'),
    ],
    until: ASKS,
    answers: [['name', 'x']],
    state: 'failed',
    ledger: ['undo b', 'undo a'],
  },
  'by-hand': {
    steps: [
      shell('hand', note('hand'), { confirm: true }),
      shell('shrug', 'exit 1', { on_error: 'continue' }),
      prompt('name'),
      after('{{ steps.hand.state }} {{ steps.shrug.state }}'),
    ],
    request: { traceparent: `00-${'1'.repeat(32)}-${'2'.repeat(16)}-01` },
    first: [['hand', 'done']],
    until: { ...ASKS, step_id: 'name' },
    answers: [['name', 'x']],
    ledger: ['after completed failed:exit_code'],
  },
  expiring: {
    steps: [
      before,
      prompt('name', { timeout: PAUSE, on_error: 'continue' }),
      after('{{ steps.name.state }}'),
    ],
    until: ASKS,
    ledger: ['after failed:timeout'],
  },
  abandoned: {
    runtime: { steps: [prompt('name')], finally: [prompt('tidy')] },
    cancel: { after: ASKS },
    abandon: { after: { ...ASKS, step_id: 'tidy' } },
    until: ENDS,
    state: 'cancelled',
  },
  'unread-cancel': {
    runtime: { steps: [prompt('name')], finally: [after('{{ run.outcome }}')] },
    until: ASKS,
    cancelLast: true,
    state: 'cancelled',
    ledger: ['after cancelled'],
  },
  'call-with-inputs': {
    steps: [call('echo', { with: { word: 'given' } }), after('{{ outputs.call.word }}')],
    until: ASKS,
    answers: [['name', 'x']],
    ledger: ['after given'],
  },
  'broken-rule': {
    runtime: {
      rules: [{ after: 'before', always: 'after' }],
      steps: [before, approval('ok'), after()],
    },
    until: ASKS,
    answers: [['ok', 'reject']],
    state: 'failed',
    shows: { left_undone: [{}] },
  },
};

/** The model of the case `model-call`: it looks, mends, and then says how many results it has been given. */
export function turnFor({ messages }) {
  const results = (messages.length - 1) / 2;
  const calls = [
    { name: 'look', input: {} },
    { name: 'mend', input: { name: 'disk' } },
  ].slice(results, results + 1);
  return calls.length > 0 ? { calls, thinks: 3 } : { text: `${results} results` };
}

/** Gives each answer when its question is open. A sub-run's question is known by the end of its id. */
export async function answerAll(api, runId: string, answers = []) {
  const answered = new Set();
  for (const [step, value, more] of answers) {
    for await (const event of api.watch(runId)) {
      const { step_id, prompt_id } = event;
      if (event.event !== 'awaiting_input' || !`/${step_id}`.endsWith(`/${step}`)) continue;
      if (answered.has(prompt_id)) continue;
      await api.answer(runId, { step_id, prompt_id, value, ...more });
      answered.add(prompt_id);
      break;
    }
  }
}
