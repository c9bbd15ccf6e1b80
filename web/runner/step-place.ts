import type { StepView } from '#client/run-view';
import type { StepTree } from './step-tree';
import { plainValueText } from './words';

const LONGEST_ITEM = 80;

/** The inventory's name for the host that a step runs on, if it runs on one. */
export function hostOf({ target }: StepView): string | undefined {
  return target?.startsWith('host:') ? target.slice('host:'.length) : undefined;
}

/** A loop's element as one short line. */
export function itemTextOf({ item }: StepView): string | undefined {
  if (item === undefined) return undefined;
  const text = plainValueText(item).replace(/\s+/g, ' ');
  return text.length > LONGEST_ITEM ? `${text.slice(0, LONGEST_ITEM)}…` : text;
}

/** Where a step runs and for which items of the loops around it, as in "on web-3" or "for eu, on web-3". */
export function placeOf(step: StepView, tree: StepTree): string {
  // A loop's own target is still a template.
  const isNowhere = step.target === 'local' || step.type === 'for_each';
  const host = isNowhere ? undefined : (hostOf(step) ?? step.target);
  const items: string[] = [];
  for (let id = step.id; id !== ''; id = tree.parentOf(id)) {
    const around = tree.get(id);
    const item = around && itemTextOf(around);
    if (item && item !== host) items.unshift(item);
  }
  return [items.length > 0 && `for ${items.join(' / ')}`, host && `on ${host}`].filter(Boolean).join(', ');
}

/** A step's path and place, as in "push[2] on web-3". */
export function labelOf(id: string, tree: StepTree): string {
  const step = tree.get(id);
  return `${tree.nameOf(id)} ${step ? placeOf(step, tree) : ''}`.trim();
}
