import { StepError } from '../../protocol/errors.js';
import { textOf, type Json } from '../../protocol/json.js';
import type { RenderedPart } from '../../protocol/template-parts.js';
import type { Command } from '../targets/payload.js';
import { analyseScript } from './analyse-script.js';
import type { Place } from './child-places.js';
import { piecesOf, replacePlaceholders, variableOf } from './placeholders.js';

/** Since bash 5.2, `&` in the replacement of `${x/a/…}` is the match, and quoting it would break bash before 4.3. */
const LITERAL_REPLACEMENTS = 'shopt -u patsub_replacement 2>/dev/null || :; ';

/** Turns a rendered `run` into a script that holds none of the values, and the variables that do. */
export function bindValues(parts: readonly RenderedPart[]): Pick<Command, 'script' | 'variables'> {
  const written = piecesOf(parts).join('');
  if (parts.every((part) => 'text' in part)) return { script: written };

  const { template, places } = analyseScript(written);
  const variables = new Map<string, string>();
  const bind = (name: string, value: Json): string => {
    variables.set(name, textOf(value));
    return `\${${name}}`;
  };
  let prelude = '';
  const script = replacePlaceholders(template, (index) => {
    const [part, place] = [parts[index], places.get(index)];
    if (!part || 'text' in part || !place || !staysData(place)) {
      const message =
        'A value in `run` stands where it cannot be kept as data. `playbook validate` shows where.';
      throw new StepError('expression', message);
    }
    const name = variableOf(index);
    const elements: readonly Json[] | undefined =
      place.quoting === 'words' && Array.isArray(part.value) ? part.value : undefined;
    if (place.use === 'arithmetic') for (const value of elements ?? [part.value]) requireInteger(value);
    if (place.replacement) prelude = LITERAL_REPLACEMENTS;
    // sh has no arrays, so each element is a variable. An empty one without quotes is no word at all.
    if (elements)
      return elements.map((value, at) => `"${bind(`${name}_${at}`, value)}"`).join(' ') || bind(name, '');
    return place.quoting === 'words' || place.quoting === 'bare'
      ? `"${bind(name, part.value)}"`
      : bind(name, part.value);
  });
  return { script: prelude + script, variables };
}

function staysData({ quoting, use }: Place): boolean {
  return quoting !== 'unknown' && use !== 'name' && use !== 'array';
}

function requireInteger(value: Json): void {
  const isNumber = typeof value === 'number' || typeof value === 'bigint';
  if (isNumber && /^-?\d+$/.test(String(value)) && BigInt.asIntN(64, BigInt(value)) === BigInt(value)) return;
  const message =
    'A value in `run` stands in shell arithmetic, and is not a 64-bit integer. Convert it with int().';
  throw new StepError('expression', message);
}
