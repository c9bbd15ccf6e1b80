<script lang="ts">
  import { DocumentLinks } from './document-links.svelte';
  import { htmlOf } from './markdown';
  import Prose from './Prose.svelte';
  import { withoutEscapes } from './run-log';

  interface Props {
    source: string;
    /** The ref of the playbook whose guide this is. In the console, its links to other playbooks' files then work. */
    playbook?: string | undefined;
  }

  let { source, playbook }: Props = $props();
  const links = new DocumentLinks(() => playbook);
</script>

<div {@attach links.handleClicks} {@attach links.followAddress}>
  <Prose html={htmlOf(withoutEscapes(source), links.linking)} />
</div>
