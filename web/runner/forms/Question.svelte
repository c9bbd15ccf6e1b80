<script lang="ts">
  import { showsConsequences } from '#client/consequence-notes';
  import { approvalNotes } from '#client/run-notes';
  import type { AnswerRequest, PlaybookApi } from '#protocol/api';
  import type { QuestionAccess } from '#protocol/console';
  import { ApiError } from '#protocol/errors';
  import { asksAboutFailure, repeatingChoice, type Prompt } from '#protocol/events';
  import { callToApprove } from '#protocol/investigation';
  import { untrack, type Snippet } from 'svelte';
  import Answers from '../Answers.svelte';
  import ConsequenceList from '../consequences/ConsequenceList.svelte';
  import { countsOf } from '../consequences/digest';
  import { Forecast, getConsequenceReader } from '../consequences/forecast.svelte';
  import ForecastFault from '../consequences/ForecastFault.svelte';
  import Duration from '../Duration.svelte';
  import Excerpt from '../Excerpt.svelte';
  import Markdown from '../Markdown.svelte';
  import { withoutComments } from '../markdown';
  import { beyondPage, type Surroundings } from '../page/surroundings';
  import { withoutRepeatedRisk } from '../rule-warnings';
  import RuleWarnings from '../RuleWarnings.svelte';
  import { withoutEscapes } from '../run-log';
  import WouldRun from '../WouldRun.svelte';
  import { Action } from './action.svelte';
  import ChoiceButtons from './ChoiceButtons.svelte';
  import { choicesIn } from './choices';
  import Confirmation from './Confirmation.svelte';
  import { draftOf, valueOf } from './draft';
  import Field from './Field.svelte';
  import ReadFirst from './ReadFirst.svelte';
  import { revealFault } from './reveal-fault';

  interface Props {
    api: PlaybookApi;
    prompt: Prompt;
    stepName: string;
    readOnly: boolean;
    /** What the server would refuse of this actor, if that is known. */
    access?: QuestionAccess | undefined;
    /** The ids of all the open questions. When one comes or goes, another may be where it was. */
    among: readonly string[];
    /** The groups of whoever is signed in, if they are known. */
    groups?: readonly string[] | undefined;
    /** On a page: what stands around the question, which it does not repeat. */
    around?: Surroundings | undefined;
    /** It is among a page's own headings, and so has none. */
    isOnPage?: boolean;
    answer(request: AnswerRequest): Promise<void>;
    /** Below the question's text: its deadline, and what the run has to show about it. */
    children: Snippet;
  }

  const HEADINGS = {
    prompt: 'Question',
    secret: 'Secret needed',
    approval: 'Approval needed',
    recovery: 'Interrupted',
    manual: 'To do by hand',
    failure: 'A step has failed',
    paused: 'Paused',
    undo: 'Undo?',
    confirm: 'Your choice',
    rerun: 'Before this rerun starts',
    freeze: 'Held by a freeze',
  };

  let {
    api,
    prompt,
    stepName,
    readOnly,
    access,
    among,
    groups,
    around,
    isOnPage = false,
    answer,
    children,
  }: Props = $props();
  const {
    step_id,
    prompt_id,
    reason,
    schema,
    question: asked,
    approval,
    name,
    description,
    retry_approval,
    next_step,
    confirm,
    kept = [],
    default: fallback,
  } = untrack(() => prompt);
  const question = withoutEscapes(asked);
  const choices = untrack(() => choicesIn(prompt));
  const call = callToApprove({ reason, next_step });
  const repeat = repeatingChoice({ reason });
  const heading = confirm && next_step?.type === 'manual' ? HEADINGS.manual : HEADINGS[reason];
  const text = reason === 'manual' ? question : (confirm?.prose ?? '');
  const prose = $derived(beyondPage(confirm || around ? withoutComments(text) : text, around));
  /** The step above it says which one it is, so its own text can stand for the heading. */
  const isBrief = $derived(confirm !== undefined && around !== undefined);
  const answers = $derived(prompt.answers ?? []);
  // The question's text gives the ages as they were when it was asked, and it may have been open for days.
  const [oldest] = kept.map(({ finished_at }) => finished_at ?? '').sort();
  const id = $props.id();
  const action = new Action();
  let draft = $state(draftOf(schema, fallback));
  let comment = $state('');

  const listsSteps = showsConsequences({ reason });
  // Someone who may only read has no buttons for warnings to stand beside, but sees what Approve sets off.
  const hasForecast = $derived(
    readOnly ? approval !== undefined : listsSteps || reason === 'confirm' || reason === 'manual',
  );
  const read = getConsequenceReader();
  const forecast = new Forecast(async (query) => {
    const found = await read({ ...query, step_id });
    if (found.prompt_id !== prompt_id) throw new Error('The step has gone on to another question.');
    return found;
  });
  const ofApprove = $derived(approval && forecast.of('approve'));
  const saidOfSkip = $derived(
    readOnly ? [] : confirm ? (forecast.of('skip')?.warnings ?? []) : [prompt.effects?.skip ?? ''],
  );
  /** How often Approve has been refused because something else would follow by then. */
  let refusals = $state(0);
  // Another question's answer can change what this one's sets off.
  forecast.follow(() => among.join());

  function send(value: AnswerRequest['value']): Promise<void> {
    const consequences_hash = value === 'approve' ? ofApprove?.hash : undefined;
    return action.run(async () => {
      try {
        await answer({ step_id, prompt_id, value, comment: comment || undefined, consequences_hash });
        refusals = 0;
      } catch (error) {
        if (!(error instanceof ApiError && error.code === 'consequences_changed')) throw error;
        refusals++;
        forecast.reload();
      }
    });
  }

  async function submit(event: SubmitEvent): Promise<void> {
    event.preventDefault();
    const form = event.currentTarget as HTMLElement;
    await send(valueOf(schema, draft));
    await revealFault(form);
  }
</script>

{#snippet age()}
  {#if oldest}
    <p class="age">
      {kept.length > 1 ? 'The oldest kept result' : 'The kept result'} is now <Duration from={oldest} /> old.
    </p>
  {/if}
{/snippet}

<section
  class={['notice stack', { bad: asksAboutFailure({ reason }) }]}
  aria-labelledby={id}
  {@attach hasForecast && forecast.watch}
>
  <svelte:element this={isOnPage ? 'p' : 'h2'} class={['title', { unseen: isBrief }]} {id}>
    {heading}
    {#if name}· {name}{/if}
    {#if reason !== 'rerun'}<span class="soft">· {stepName}</span>{/if}
  </svelte:element>
  {#if description && !around}<p class="soft lines">{description}</p>{/if}
  {#if readOnly || choices}
    {#if prose}<Markdown source={prose} />{/if}
    {#if reason !== 'manual'}<p class={['lines', { title: isBrief }]}>
        {withoutRepeatedRisk(question, saidOfSkip)}
      </p>{/if}
    {@render age()}
  {/if}
  {@render children()}
  {#if retry_approval}
    <p>
      <strong class="fault">This step could repeat destructive work.</strong>
      {#if retry_approval.approvers.length > 0}
        Only members of {retry_approval.approvers.join(', ')} may {repeat} it.
      {/if}
      {#if !retry_approval.allow_self}Whoever started the run may not {repeat} it.{/if}
    </p>
  {/if}
  {#if call}
    <WouldRun {call} />
  {:else if next_step && !confirm}
    <div class="stack tight">
      <p>
        {next_step.is_clean_up ? 'Next, in the clean-up' : 'Next'}:
        <code>{next_step.type}</code>
        {#if !next_step.omits_target}on <code>{next_step.target}</code>{/if}
        {#if next_step.destructive}· <strong class="fault">destructive</strong>{/if}
      </p>
      <Excerpt label="Command" command={next_step.command} />
    </div>
  {/if}
  {#if approval}
    <ul class="stack tight">
      {#if approval.destructive_steps.length > 0 && !call}
        <li>
          <strong class="fault">Destructive steps come next:</strong>
          <code>{approval.destructive_steps.join(', ')}</code>
        </li>
      {/if}
      {#each approvalNotes({ approval }) as note, at (at)}<li>{note}</li>{/each}
      <li class="soft">
        {answers.length} of {approval.min_approvals} approved{answers.length > 0
          ? `: ${answers.map(({ actor }) => actor).join(', ')}`
          : ''}.
        {#if approval.approvers.length > 0}For members of {approval.approvers.join(', ')}.{/if}
        {#if !approval.allow_self}Whoever started the run may not answer.{/if}
      </li>
    </ul>
    <Answers {answers} opensShown />
    {#key refusals}
      {#if refusals > 0}
        <p class="notice bad" role="alert">
          What Approve sets off has changed, and nothing was approved. Read it again, then answer.
        </p>
      {/if}
    {/key}
    {#if !forecast.fault}
      <div class="stack tight" aria-busy={forecast.isPending}>
        <p>
          <span class="title">What Approve sets off</span>
          <span class="soft">
            · {ofApprove && !forecast.isPending ? countsOf(ofApprove) : 'Working it out…'}
          </span>
        </p>
        {#if ofApprove}
          {#key ofApprove.hash}<ConsequenceList
              label="What Approve sets off"
              consequence={ofApprove}
              onall={forecast.showAll}
            />{/key}
          {#if readOnly}<RuleWarnings warnings={ofApprove.warnings} />{/if}
        {/if}
      </div>
    {/if}
  {/if}
  <ForecastFault {forecast} what={listsSteps ? undefined : 'Whether an answer would break a rule'} />
  {#if confirm}
    <Confirmation
      {api}
      {prompt}
      {confirm}
      {forecast}
      {readOnly}
      {among}
      {groups}
      written={around?.block}
      {answer}
    />
  {/if}
  {#if readOnly}
    <p class="soft">{access?.any ?? 'Your role may only read.'}</p>
  {:else if choices && !confirm}
    <label class="stack tight narrow">
      {reason === 'freeze'
        ? 'Reason (needed to override)'
        : `${reason === 'manual' ? 'Note' : 'Comment'} (optional)`}<input
        autocomplete="off"
        bind:value={comment}
      />
    </label>
    <ChoiceButtons
      {choices}
      refused={access?.choices}
      {forecast}
      {listsSteps}
      subject={[among, refusals]}
      onchoose={send}
    />
  {:else if !confirm}
    <form class="stack tight narrow" onsubmit={submit}>
      <Field {api} label={question} {schema} secret={reason === 'secret'} fault={action.fault} bind:draft />
      {@render age()}
      <ReadFirst subject={among} reason="Read the question first…">
        {#snippet children(waiting)}<button class="button primary" {...waiting}>Send</button>{/snippet}
      </ReadFirst>
    </form>
  {/if}
  {#if action.fault && choices}<p class="fault" role="alert">
      {action.fault}
    </p>{/if}
</section>

<style>
  section {
    gap: 12px;
    position: relative;
    padding: 16px 16px 22px;
  }
  @container (max-width: 560px) {
    section {
      gap: 8px;
      padding: 10px 12px 20px;
    }
  }
  .title {
    font-weight: 650;
  }
  ul {
    list-style: none;
  }
  .age {
    color: var(--amber);
    font-weight: 600;
  }
  .narrow {
    max-width: 560px;
  }
</style>
