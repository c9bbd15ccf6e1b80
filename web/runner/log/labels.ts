import type { StepTree } from '../step-tree';
import { valueText } from '../words';

/** What tells a step from its twins: the items of the loops around it, and its target unless that is local. */
export function hostOf(steps: StepTree, id: string): string {
  const { target = 'local' } = steps.get(id) ?? {};
  const names = target === 'local' ? [] : [target.replace(/^host:/, '')];
  for (let each = id; each !== ''; each = steps.parentOf(each)) {
    const { item } = steps.get(each) ?? {};
    if (item !== undefined) names.unshift(valueText(item));
  }
  return [...new Set(names)].join(' · ');
}

/** Names a line's step where no header does. */
export function labelOf(steps: StepTree, id: string): string {
  return `${steps.nameOf(id)} ${hostOf(steps, id)}`.trim();
}
