import { createHash } from 'node:crypto';

export type Dice = ReturnType<typeof diceFor>;

/** Throws that follow from the name alone. Each run and each fault has its own, so timing cannot reorder them. */
export function diceFor(...name: (string | number)[]) {
  let throws = 0;
  const below = (bound: number) =>
    createHash('sha256')
      .update(`${name.join(' ')} ${throws++}`)
      .digest()
      .readUInt32BE() % bound;
  return {
    between: (least: number, most: number) => least + below(most - least + 1),
    pick: <Item>(items: readonly Item[]) => items[below(items.length)],
    /** One of the keys, as often as its share of the values. */
    weighted<Key extends string>(weights: Partial<Record<Key, number>>) {
      const keys = Object.entries<number>(weights).flatMap(([key, weight]) => Array(weight).fill(key));
      return keys[below(keys.length)] as Key;
    },
  };
}
