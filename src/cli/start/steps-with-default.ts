import { Faults } from '../../spec/diagnostics.js';
import { isMarkdown, splitFrontMatter } from '../../spec/front-matter.js';
import type { PlaybookSource } from '../../spec/playbook.js';
import { readYaml } from '../../spec/yaml/read-yaml.js';
import { childOf, textAt } from '../../spec/yaml/tree.js';

/** The ids of the steps that have a `default`. A parsed step shows its keys only once a run renders them. */
export function stepsWithDefault({ file, text }: PlaybookSource): string[] {
  const yaml = isMarkdown(file) ? (splitFrontMatter(text)?.yaml ?? '') : text;
  const { root } = readYaml(yaml, new Faults(file, text));
  const steps = childOf(childOf(root, 'runtime'), 'steps');
  if (steps?.kind !== 'list') return [];
  return steps.items.flatMap((step) => (childOf(step, 'default') ? (textAt(step, 'id') ?? []) : []));
}
