/** The length of the longest start of `text` with which one of the patterns ends (Knuth-Morris-Pratt). */
export function longestOverlap(patterns: Iterable<string>, text: string): number {
  // For each start of the text, the longest shorter start that is also its end. Filled only as far as it is needed.
  const borders = [0, 0];
  const extend = (length: number, code: number): number => {
    while (length > 0 && text.charCodeAt(length) !== code) length = borders[length]!;
    return text.charCodeAt(length) === code ? length + 1 : 0;
  };
  let longest = 0;
  for (const pattern of patterns) {
    let length = 0;
    for (let index = Math.max(0, pattern.length - text.length); index < pattern.length; index++) {
      length = extend(length, pattern.charCodeAt(index));
      if (length === borders.length) borders.push(extend(borders[length - 1]!, text.charCodeAt(length - 1)));
    }
    longest = Math.max(longest, length);
  }
  return longest;
}
