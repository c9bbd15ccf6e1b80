<script lang="ts">
  import { address } from '../router.svelte';
</script>

<h1>No such page</h1>
<p class="card empty">
  There is nothing at <code>{address.pathname}</code>. Try the <a href="/" data-page>overview</a>, the
  <a href="/playbooks" data-page>catalogue</a> or the <a href="/runs" data-page>list of runs</a>.
</p>
