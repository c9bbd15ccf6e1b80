<script lang="ts">
  import { durationText } from '#client/elapsed';
  import { currentTime } from './clock';

  let { from, to }: { from: string; to?: string | null | undefined } = $props();
</script>

<span>{durationText((to ? Date.parse(to) : currentTime()) - Date.parse(from))}</span>

<style>
  span {
    font-variant-numeric: tabular-nums;
    white-space: nowrap;
  }
</style>
