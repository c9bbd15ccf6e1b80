<!--
@component
The fields that filter a list. Their values live in the page's address, so that a link shares them.
-->
<script lang="ts" module>
  export interface FilterField {
    readonly name: string;
    readonly label: string;
    readonly type: 'search' | 'text' | 'date' | 'select';
    /** What it says while it is empty. */
    readonly blank?: string;
    /** What a select has to choose from, or a text field suggests. */
    readonly choices?: readonly string[];
    readonly wordsFor?: (choice: string) => string;
  }
</script>

<script lang="ts">
  import { untrack } from 'svelte';
  import { hrefOf, type Filters } from './address-filters';
  import { navigate } from './router.svelte';

  const TYPING_MS = 300;

  let { path, fields, filters }: { path: string; fields: readonly FilterField[]; filters: Filters } =
    $props();
  const id = $props.id();
  /** The fields as they are typed, which the address follows after a pause. */
  let typed = $state<Record<string, string>>({});
  /** On a phone the fields would fill the screen, so those that are not in use wait behind a button. */
  let showsAll = $state(false);
  let timer: ReturnType<typeof setTimeout> | undefined;

  function apply(): void {
    clearTimeout(timer);
    const trimmed = Object.entries(typed).map(([name, text]) => [name, text.trim()]);
    navigate(hrefOf(path, { ...filters, ...Object.fromEntries(trimmed), cursor: '' }), { replace: true });
  }

  function change(name: string, field: HTMLInputElement | HTMLSelectElement): void {
    // A year passes through 0002 and 0020 as it is typed.
    if (field.validity.rangeUnderflow) return;
    typed[name] = field.value;
    clearTimeout(timer);
    if (field instanceof HTMLSelectElement) apply();
    else timer = setTimeout(apply, TYPING_MS);
  }

  // A link or the Back button may change the address too, and then the fields follow it.
  $effect(() => {
    const now = filters;
    untrack(() => {
      for (const [name, text] of Object.entries(typed))
        if (text.trim() !== (now[name] ?? '')) delete typed[name];
    });
    return () => clearTimeout(timer);
  });
</script>

<form role="search" aria-label="Filters" onsubmit={(event) => event.preventDefault()}>
  {#each fields as { name, label, type, blank, choices = [], wordsFor = String } (name)}
    {const value = $derived(typed[name] ?? filters[name] ?? '')}
    <div class={[type, { spare: !showsAll && type !== 'search' && !value && !(name in typed) }]}>
      <label class="soft small" for="{id}-{name}">{label}</label>
      {#if type === 'select'}
        <select id="{id}-{name}" {value} onchange={(event) => change(name, event.currentTarget)}>
          <option value="">{blank}</option>
          {#each new Set(value ? [...choices, value] : choices) as choice (choice)}
            <option value={choice}>{wordsFor(choice)}</option>
          {/each}
        </select>
      {:else}
        <!-- An address may have a time or a duration, which a field for a date would show as blank. -->
        {const isOdd = $derived(type === 'date' && !/^(\d{4}-\d\d-\d\d)?$/.test(value))}
        <input
          id="{id}-{name}"
          type={isOdd ? 'text' : type}
          min={type === 'date' ? '1970-01-01' : undefined}
          max={type === 'date' ? '9999-12-31' : undefined}
          list={type === 'text' ? `${id}-${name}-choices` : undefined}
          placeholder={blank}
          autocapitalize="off"
          autocomplete="off"
          spellcheck="false"
          {value}
          oninput={(event) => change(name, event.currentTarget)}
        />
        {#if type === 'text'}
          <datalist id="{id}-{name}-choices">
            {#each choices as choice (choice)}<option value={choice}></option>{/each}
          </datalist>
        {/if}
      {/if}
    </div>
  {/each}
  <button type="button" class="button" aria-expanded={showsAll} onclick={() => (showsAll = !showsAll)}>
    Filters
  </button>
</form>

<style>
  form {
    display: flex;
    flex-wrap: wrap;
    gap: 8px 10px;
  }
  div {
    display: grid;
    flex: 1 1 140px;
    grid-template-columns: minmax(0, 1fr);
    gap: 2px;
    min-width: 0;
  }
  .search {
    flex: 3 1 260px;
  }
  input,
  select {
    height: 34px;
    text-overflow: ellipsis;
  }
  button {
    align-self: end;
  }
  @media (max-width: 560px) {
    .spare {
      display: none;
    }
    .search {
      flex-basis: 200px;
    }
  }
  @media (min-width: 561px) {
    form button {
      display: none;
    }
  }
</style>
