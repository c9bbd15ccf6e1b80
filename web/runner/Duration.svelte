<script lang="ts">
  import { elapsed } from '#client/elapsed';
  import { currentTime } from './clock';

  let { from, to, bound = '' }: { from: string; to?: string | null | undefined; bound?: string } = $props();
</script>

<span>{bound}{elapsed(from, to ?? new Date(currentTime()).toISOString())}</span>

<style>
  span {
    font-variant-numeric: tabular-nums;
    white-space: nowrap;
  }
</style>
