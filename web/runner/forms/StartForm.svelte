<script lang="ts">
  import type { InputDetail } from '#protocol/api';
  import type { JsonObject } from '#protocol/json';
  import { untrack, type Snippet } from 'svelte';
  import { Action } from './action.svelte';
  import { draftOf, valueOf } from './draft';
  import Field from './Field.svelte';

  interface Props {
    inputs: readonly InputDetail[];
    given?: JsonObject;
    /** Submits by itself, if no required input is missing. */
    isEager?: boolean;
    start(inputs: JsonObject, idempotencyKey: string): Promise<void>;
    /** Shown above the button, with the values as they stand. */
    preview?: Snippet<[JsonObject]>;
  }

  let { inputs, given = {}, isEager = false, start, preview }: Props = $props();
  const drafts = $state(
    untrack(() =>
      inputs.map(({ name, schema, default: fallback }) => draftOf(schema, given[name] ?? fallback)),
    ),
  );
  const action = new Action();
  // So that pressing the button again, after an answer that got lost, starts no second run.
  const key = crypto.getRandomValues(new Uint32Array(4)).join('-');

  const values = $derived<JsonObject>(
    Object.fromEntries(
      inputs.flatMap(({ name, schema, default: fallback }, at) => {
        const value = valueOf(schema, drafts[at]!);
        return value === undefined || (value === '' && fallback === undefined) ? [] : [[name, value]];
      }),
    ),
  );
  const faults = $derived(action.fault?.split('\n') ?? []);
  const faultOf = (name: string): string | undefined =>
    faults.find((line) => line.startsWith(`Input "${name}" `));
  const otherFaults = $derived(
    faults.filter((line) => !inputs.some(({ name }) => faultOf(name) === line)).join('\n'),
  );

  untrack(() => {
    if (isEager && inputs.every((input) => input.default !== undefined || input.name in given))
      void action.run(() => start(given, key));
  });

  function submit(event: SubmitEvent): void {
    event.preventDefault();
    void action.run(() => start(values, key));
  }
</script>

<form class="stack" onsubmit={submit}>
  {#each inputs as { name, schema, description, sensitive }, at (name)}
    <Field
      label={name}
      {schema}
      hint={description}
      secret={sensitive}
      fault={faultOf(name)}
      bind:draft={drafts[at]!}
    />
  {/each}
  {@render preview?.(values)}
  {#if otherFaults}<p class="notice bad lines" role="alert">{otherFaults}</p>{/if}
  <div><button class="button primary">{action.isBusy ? 'Starting…' : 'Start run'}</button></div>
</form>
