import type { Json } from '../../protocol/json.js';
import { admitsType, Expected, typeOfValue } from '../schema-types.js';
import { isBlank, type YamlNode } from './tree.js';

/** A node as plain data. Where a string is expected, a plain scalar keeps its source text. */
export function valueOf(node: YamlNode, expected: Expected = Expected.anything): Json {
  switch (node.kind) {
    case 'fault':
      return null;
    case 'list':
      return node.items.map((item, index) => valueOf(item, expected.below(index)));
    case 'map':
      return Object.fromEntries(
        Array.from(node.entries, ([key, entry]) => [key, valueOf(entry.node, expected.below(key))]),
      );
    case 'scalar': {
      const { types } = expected;
      if (types === undefined || isBlank(node) || admitsType(types, typeOfValue(node.value)))
        return node.value;
      return types.includes('string') ? node.text : node.value;
    }
  }
}
