<script lang="ts">
  import { elapsed } from '#client/elapsed';

  let { from, to }: { from: string; to?: string | null | undefined } = $props();
  let now = $state(new Date().toISOString());

  $effect(() => {
    if (to) return;
    const ticker = setInterval(() => (now = new Date().toISOString()), 1000);
    return () => clearInterval(ticker);
  });
</script>

<span>{elapsed(from, to ?? now)}</span>

<style>
  span {
    font-variant-numeric: tabular-nums;
    white-space: nowrap;
  }
</style>
