/* oxlint-disable no-control-regex */

/** A control sequence, a terminated string such as a window title, a short escape, or a lone control character. */
export const CONTROL =
  /\x1b\[[0-?]*[ -/]*[@-~]|\x1b[\]PX^_][^\x07\x1b]*(?:\x07|\x1b\\)|\x1b[ -/]*[0-~]|[\x00-\x08\x0b-\x1f\x7f-\x9f]/g;

/** A carriage return, or a code that takes the cursor to the first column. Programs say "far to the left" for that too. */
const LINE_RESTART = /\r(?!\n)|\x1b\[0?1?G|\x1b\[\d{3,}D/;

/** What is left of a line that a progress bar or a spinner has drawn over: its last frame, with its escape codes. */
export function lastFrameOf(line: string): string {
  if (!/[\r\x08\x1b]/.test(line)) return line;
  const frames = line.split(LINE_RESTART);
  const frame = (frames.length > 1 && frames.findLast((each) => each.replace(CONTROL, '') !== '')) || line;
  if (!frame.includes('\b')) return frame;
  // A backspace only moves the cursor, and what comes next is written over what was there.
  const cells: string[] = [];
  let [cursor, codes] = [0, ''];
  for (const [piece] of frame.matchAll(new RegExp(`${CONTROL.source}|[^]`, 'gu'))) {
    if (piece === '\b') cursor = Math.max(0, cursor - 1);
    else if (piece.startsWith('\x1b')) codes += piece;
    else [cells[cursor++], codes] = [codes + piece, ''];
  }
  return cells.join('') + codes;
}
