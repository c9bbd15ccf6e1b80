/** Where a step runs. */
export type Target =
  | { readonly kind: 'local' }
  | { readonly kind: 'host'; readonly alias: string }
  | { readonly kind: 'container'; readonly image: string };

export type TargetKind = Target['kind'];

export function formatTarget(target: Target): string {
  if (target.kind === 'local') return 'local';
  return target.kind === 'host' ? `host:${target.alias}` : `container:${target.image}`;
}
