<script lang="ts">
  import { durationText } from '#client/elapsed';
  import { currentTime } from './clock';

  let { from, to, bound = '' }: { from: string; to?: string | null | undefined; bound?: string } = $props();
</script>

<span>{bound}{durationText((to ? Date.parse(to) : currentTime()) - Date.parse(from))}</span>

<style>
  span {
    font-variant-numeric: tabular-nums;
    white-space: nowrap;
  }
</style>
