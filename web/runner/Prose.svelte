<!--
@component
Shows what one of our Markdown renderers has made. They escape all that the author wrote, and no other HTML may come here.
-->
<script lang="ts">
  let { html }: { html: string } = $props();
</script>

<div>{@html html}</div>

<style>
  div {
    display: grid;
    grid-template-columns: minmax(0, 1fr);
    gap: 10px;
  }
  div :global {
    h3 {
      font-size: 16px;
    }
    h4,
    h5,
    h6 {
      margin: 0;
      font-size: 14px;
    }
    ul,
    ol {
      padding-left: 22px;
    }
    hr {
      width: 100%;
      border: 0;
      border-top: 1px solid var(--line);
    }
    code {
      padding: 1px 4px;
      border-radius: 4px;
      background: var(--well);
    }
    pre {
      margin: 0;
      padding: 10px 12px;
      border-radius: 6px;
      background: var(--well);
      white-space: pre-wrap;
    }
    pre code {
      padding: 0;
    }
    blockquote {
      margin: 0;
      padding-left: 12px;
      border-left: 3px solid var(--line);
    }
    .table {
      overflow-x: auto;
      /* A shadow at the edge says that there is more. At the table's end, a cover that scrolls with it hides that. */
      background:
        linear-gradient(to left, var(--card) 16px, transparent) right / 32px 100% no-repeat local,
        linear-gradient(to left, color-mix(in srgb, var(--edge) 45%, transparent), transparent) right / 12px
          100% no-repeat;
    }
    table {
      border-collapse: collapse;
      overflow-wrap: normal;
    }
    .long {
      min-width: 14em;
    }
    .short,
    table code {
      white-space: nowrap;
    }
    [data-anchor] {
      outline: none;
      scroll-margin-top: 64px;
    }
    .permalink {
      margin-left: 6px;
      color: var(--soft);
      font-weight: 400;
      text-decoration: none;
      opacity: 0;
    }
    .permalink::before {
      content: '#';
    }
    :hover > .permalink {
      opacity: 1;
    }
    .nowhere {
      color: inherit;
    }
    th,
    td {
      padding: 5px 20px 5px 0;
      border-bottom: 1px solid var(--line);
      text-align: left;
      vertical-align: top;
    }
    li > * + :is(p, blockquote),
    li > pre,
    li:has(> p, > pre) + li,
    blockquote > * + * {
      margin-top: 8px;
    }
    .right {
      text-align: right;
    }
    .center {
      text-align: center;
    }
  }
</style>
