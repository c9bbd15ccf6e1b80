<script lang="ts">
  import Inbox from './Inbox.svelte';
</script>

<Inbox />
