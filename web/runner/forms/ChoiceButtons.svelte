<!--
@component
The buttons of a question that is answered with one press. Beside each is what it does, the rules that it would break,
and a line that opens the steps which would follow.
-->
<script lang="ts">
  import type { QuestionAccess } from '#protocol/console';
  import ConsequenceList from '../consequences/ConsequenceList.svelte';
  import { digestOf } from '../consequences/digest';
  import type { Forecast } from '../consequences/forecast.svelte';
  import Disclosure from '../Disclosure.svelte';
  import { shareWarnings, withoutRepeatedRisk } from '../rule-warnings';
  import RuleWarnings from '../RuleWarnings.svelte';
  import type { Choice } from './choices';
  import ReadFirst from './ReadFirst.svelte';

  interface Props {
    choices: readonly Choice[];
    /** By value: why the server would refuse it. Its button stays in place, so that no other moves under the pointer. */
    refused?: QuestionAccess['choices'];
    forecast: Forecast;
    /** False where only the rule warnings are shown. */
    listsSteps: boolean;
    /** The reading pause begins again whenever this changes. */
    subject: unknown;
    onchoose(value: string): void;
  }

  let { choices, refused, forecast, listsSteps, subject, onchoose }: Props = $props();
  const id = $props.id();
  // What arrives beside one button moves those below it, which the pause would not notice by itself.
  const beside = $derived(
    forecast.choices?.flatMap(({ hash, steps, warnings }) =>
      listsSteps ? `${hash} ${steps.length}` : warnings,
    ) ?? [],
  );
  // A warning that several answers share stands beside the first of them, and the others point to it.
  const shared = $derived(
    shareWarnings(
      choices.map((choice) => ({ ...choice, warnings: forecast.of(choice.value)?.warnings })),
    ).map((each, at) => ({ ...each, id: `${id}-rules-${at}` })),
  );
</script>

<ReadFirst subject={[subject, beside, forecast.fault]} reason="Read the question first…">
  {#snippet children(waiting)}
    <div class="choices">
      {#each choices as { value, label, effect: outcome, stops } (value)}
        {const refusal = $derived(refused?.[value])}
        {const effect = $derived(refusal ?? withoutRepeatedRisk(outcome, forecast.of(value)?.warnings ?? []))}
        {const consequence = $derived(forecast.of(value))}
        <!-- Nobody is kept from stopping a run by a slow server. -->
        {const isHeld = $derived(refusal !== undefined || (listsSteps && forecast.isPending && !stops))}
        {const warned = $derived(shared.filter(({ values }) => values.includes(value)))}
        {const notes = $derived([effect && `${id}-${value}`, ...warned.map((each) => each.id)])}
        <div class="choice">
          <button
            class={['button', { primary: value === 'approve' && !refusal, danger: stops }]}
            aria-describedby={notes.filter(Boolean).join(' ') || undefined}
            aria-disabled={isHeld || undefined}
            {...waiting}
            onclick={() => isHeld || onchoose(value)}
          >
            {label}
          </button>
          {#if effect}<span class="soft" id="{id}-{value}">{effect}</span>{/if}
          {#each warned.filter(({ values }) => values[0] === value) as each (each.id)}
            <div class="beside warnings">
              <RuleWarnings lead={each.lead} id={each.id} warnings={each.warnings} />
            </div>
          {/each}
          {#if warned.some(({ values }) => values[0] !== value)}
            <p class="beside fault small">A rule warning above applies to this too.</p>
          {/if}
          <!-- What Approve sets off is open above the buttons. -->
          {#if listsSteps && value !== 'approve' && !forecast.fault}
            <div class="beside">
              {#if consequence}
                <Disclosure summary={digestOf(consequence)} about={label}>
                  <ConsequenceList label="What {label} sets off" {consequence} onall={forecast.showAll} />
                </Disclosure>
              {:else}
                <p class="soft small">Working out what follows…</p>
              {/if}
            </div>
          {/if}
        </div>
      {/each}
    </div>
  {/snippet}
</ReadFirst>

<style>
  .choices {
    display: grid;
    grid-template-columns: auto minmax(0, 1fr);
    gap: 10px 12px;
  }
  .choice {
    display: grid;
    grid-column: 1 / -1;
    grid-template-columns: subgrid;
    row-gap: 2px;
    align-items: baseline;
  }
  .beside {
    grid-column: 2;
  }
  p {
    padding-block: 3px;
  }
  /* Beside a button there is no room for warnings or commands on a phone. */
  @container (max-width: 560px) {
    .choices {
      row-gap: 4px;
    }
    .choice {
      row-gap: 0;
      align-items: start;
    }
    /* The line that opens the steps is as high as a button, so it stands beside the button and not below it. */
    .choice:not(:has(.warnings, :global(details[open]))) button {
      grid-row: span 2;
    }
    .warnings,
    .beside:has(:global(details[open])) {
      margin-top: 4px;
      grid-column: 1 / -1;
    }
  }
</style>
