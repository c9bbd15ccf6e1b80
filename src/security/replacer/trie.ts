/** The characters from its parent's `end` to its own, read in place from a pattern that passes this way. */
export interface Edge {
  readonly text: string;
  readonly end: number;
  endsPattern: boolean;
  children: Map<number, Edge> | undefined;
}

/** A set of patterns with their common starts shared. A pattern costs at most two edges, however long it is. */
export class Trie {
  readonly root: Edge = { text: '', end: 0, endsPattern: false, children: undefined };
  readonly patterns: string[] = [];

  /** Returns false if the pattern was there already. */
  add(pattern: string): boolean {
    let edge = this.root;
    while (edge.end < pattern.length) edge = descend(edge, pattern);
    if (edge.endsPattern) return false;
    edge.endsPattern = true;
    this.patterns.push(pattern);
    return true;
  }
}

/** The child along the pattern, which is made or cut short as need be. */
function descend(parent: Edge, pattern: string): Edge {
  const code = pattern.charCodeAt(parent.end);
  const child = parent.children?.get(code);
  let edge: Edge = { text: pattern, end: pattern.length, endsPattern: false, children: undefined };
  if (child) {
    const limit = Math.min(child.end, pattern.length);
    let end = parent.end + 1;
    while (end < limit && child.text.charCodeAt(end) === pattern.charCodeAt(end)) end++;
    if (end === child.end) return child;
    edge = { ...edge, end, children: new Map([[child.text.charCodeAt(end), child]]) };
  }
  (parent.children ??= new Map()).set(code, edge);
  return edge;
}
