import type { InputDetail } from '../../protocol/api.js';
import type { Json, JsonObject } from '../../protocol/json.js';
import { checkValue, readValue } from '../../spec/value-schema.js';
import { plainLine } from '../display/safe-text.js';
import { screen } from '../display/screen.js';
import { withKeyboard } from '../questions/keyboard.js';

/**
 * Reads `--input` values by their schemas, and on a terminal asks for the required ones that are missing.
 * What is wrong with them is left for the runtime to refuse, since it names every fault at once.
 */
export async function gatherInputs(
  declared: readonly InputDetail[],
  given: ReadonlyMap<string, string>,
  options: { readonly interactive: boolean },
): Promise<JsonObject> {
  const values = new Map<string, Json>();
  let isDoomed = false;
  for (const [name, text] of given) {
    const schema = declared.find((input) => input.name === name)?.schema;
    const value = schema ? readValue(schema, text) : text;
    values.set(name, value);
    isDoomed ||= !schema || checkValue(schema, value) !== undefined;
  }
  const missing = declared.filter((input) => input.default === undefined && !given.has(input.name));
  if (options.interactive && missing.length > 0 && !isDoomed) {
    const { askValue } = await import('../questions/ask-value.js');
    await withKeyboard(undefined, async (signal) => {
      for (const { name, schema, description, sensitive } of missing) {
        const message = plainLine(description ? `${name}: ${description}` : name);
        values.set(name, (await askValue(schema, { message, signal, masked: sensitive })) ?? null);
      }
    });
    screen.print();
  }
  return Object.fromEntries(values);
}
