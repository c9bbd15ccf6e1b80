<!--
@component
The playbook's guide as the run pinned it. It is open beside the run where there is room, and folded above it where not.
-->
<script lang="ts">
  import Markdown from './Markdown.svelte';
  import { withoutComments } from './markdown';

  interface Props {
    guide: string;
    playbook: string;
    version: string;
    isBeside: boolean;
  }

  let { guide, playbook, version, isBeside }: Props = $props();
  // The reader's own choice holds until the room changes.
  let isOpen = $derived(isBeside);
</script>

<details class={['card', { beside: isBeside }]} bind:open={isOpen}>
  <summary>
    <h2>Guide</h2>
    <span class="soft small">as of this run, version <code>{version.slice(0, 12)}</code></span>
  </summary>
  <!-- It is drawn while folded too, so that an address which names one of its headings can open it. -->
  <!-- svelte-ignore a11y_no_noninteractive_tabindex (a pane that scrolls must take the keyboard) -->
  <div role="region" aria-label="Guide" tabindex="0">
    <Markdown source={withoutComments(guide)} {playbook} />
  </div>
</details>

<style>
  summary {
    padding: 12px 16px;
    cursor: pointer;
  }
  h2 {
    display: inline;
    margin-right: 4px;
  }
  div {
    padding: 0 16px 16px;
  }
  .beside {
    position: sticky;
    top: 12px;
  }
  .beside div {
    max-height: calc(100vh - 96px);
    overflow-y: auto;
  }
</style>
