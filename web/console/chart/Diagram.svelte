<script lang="ts">
  import type { Chart, Frame } from '#protocol/console';
  import { draw } from './layout';

  interface Props {
    chart: Chart;
    label: string;
    lit: readonly string[];
    taken: Frame['edges'];
  }

  let { chart, label, lit, taken }: Props = $props();
  const drawing = $derived(draw(chart));
  const id = $props.id();
  const innermost = $derived(lit.at(-1));

  /** A wide chart scrolls sideways. `scrollIntoView` would move the page as well. */
  function showLit(svg: SVGSVGElement): void {
    const box = drawing.states.find((state) => state.id === innermost)?.box;
    const pane = svg.parentElement;
    if (!box || !pane) return;
    const middle = ((box.x + box.width / 2) * svg.clientWidth) / drawing.width;
    if (Math.abs(middle - pane.scrollLeft - pane.clientWidth / 2) > pane.clientWidth / 2 - box.width / 2)
      pane.scrollLeft = middle - pane.clientWidth / 2;
  }
</script>

<svg
  viewBox="0 0 {drawing.width} {drawing.height}"
  role="img"
  {@attach showLit}
  aria-label={label}
  style:max-width="{drawing.width}px"
  style:min-width="{drawing.width * 0.8}px"
>
  <marker
    {id}
    viewBox="0 0 8 8"
    refX="8"
    refY="4"
    markerWidth="8"
    markerHeight="8"
    markerUnits="userSpaceOnUse"
    orient="auto"
  >
    <path d="M0 0 8 4 0 8z" fill="context-stroke" />
  </marker>
  {#each drawing.states as { id: state, frame, type } (state)}
    {#if frame}<rect
        class={['frame', { parallel: type === 'parallel', lit: lit.includes(state) }]}
        {...frame}
        rx="10"
      />{/if}
  {/each}
  {#each drawing.edges as { from, to, path } (`${from} ${to}`)}
    <path
      class={['edge', { taken: taken.some((edge) => edge[0] === from && edge[1] === to) }]}
      d={path}
      marker-end="url(#{id})"
    />
  {/each}
  {#each drawing.edges as { from, to, labels, label: { x, y, width } } (`${from} ${to}`)}
    {#each labels as text, at (text)}<text class="event" x={x + width / 2} y={y + 10 + at * 12}>
        {text}
      </text>{/each}
  {/each}
  {#each drawing.states as { id: state, name, type, isInitial, description, box, frame } (state)}
    <g class={['state', { lit: lit.includes(state), outer: frame }]} data-state={state}>
      <title>{description ?? name}</title>
      <rect {...box} rx={type === 'final' ? 15 : 6} />
      {#if isInitial}<circle cx={box.x + 8} cy={box.y + 15} r="3" />{/if}
      <text x={box.x + box.width / 2} y={box.y + 19.5}>{name}</text>
    </g>
  {/each}
</svg>

<style>
  svg {
    display: block;
    width: 100%;
    margin: 0 auto;
  }
  text {
    fill: var(--text);
    font-size: 13px;
    text-anchor: middle;
  }
  circle {
    fill: var(--edge);
  }
  .frame {
    fill: color-mix(in srgb, var(--edge) 7%, transparent);
    stroke: var(--line);
  }
  .frame.lit {
    stroke: var(--blue);
  }
  .parallel {
    stroke-dasharray: 5 4;
  }
  .edge {
    fill: none;
    stroke: var(--edge);
  }
  .taken {
    stroke: var(--blue);
    stroke-width: 2.5;
  }
  .event {
    fill: var(--soft);
    stroke: var(--card);
    stroke-width: 4;
    paint-order: stroke;
    font: 10px var(--mono);
  }
  .state rect {
    fill: var(--card);
    stroke: var(--edge);
  }
  .outer rect {
    fill: var(--well);
    stroke: none;
  }
  .outer text {
    font-weight: 650;
  }
  .state.lit:not(.outer) rect {
    fill: var(--blue);
    stroke: var(--blue);
  }
  .state.lit:not(.outer) :is(text, circle) {
    fill: var(--card);
  }
  .outer.lit text {
    fill: var(--blue);
  }
</style>
