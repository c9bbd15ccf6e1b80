import type { Json } from '../../protocol/json.js';
import { asValue, compilePieces, type Compiled } from '../expression/template.js';
import { defaultToKeys, stepKeys } from '../playbook-keys.js';
import type { OnError } from '../playbook.js';
import { Section } from '../yaml/section.js';
import { reporterFor, readTemplates, type Site } from './templates.js';

export function readOnError({ section, names }: Site): OnError & { readonly value?: Compiled<Json> } {
  const node = section.node('on_error');
  const map =
    node?.kind === 'map'
      ? Section.open(node, `\`on_error\` of ${section.subject}`, section.faults)
      : undefined;
  if (map !== undefined) {
    map.refuseOtherKeys(Object.keys(defaultToKeys.shape));
    const value = (map.read(defaultToKeys, 'default_to') ?? null) as Json;
    return {
      action: 'default_to',
      value: readTemplates(value, map.node('default_to'), { section, names }, 'value'),
      only: map.read(defaultToKeys, 'only'),
    };
  }

  const written = section.read(stepKeys, 'on_error');
  if (typeof written !== 'string' || written === 'fail') return { action: 'fail' };
  if (written === 'continue') return { action: 'continue' };
  // The short form, `default_to:TEXT`, whose text may have quotes of its own.
  const rest = written.slice('default_to:'.length).trim();
  const text = /^(["'])(.*)\1$/s.exec(rest)?.[2] ?? rest;
  const pieces = compilePieces(text, names, reporterFor(section, node, written.lastIndexOf(text)));
  return { action: 'default_to', value: asValue(pieces), only: undefined };
}
