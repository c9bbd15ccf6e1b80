import type { StepView } from '#client/run-view';
import { CONTROL, lastFrameOf } from '#protocol/control-characters';
import type { OutputStream, RunEvent } from '#protocol/events';
import { rowsOf, visible } from '#protocol/investigation';

export interface LineContent {
  readonly step: string;
  /** A `note` is the console's own: a step's start, a wait, a failure. `said` is a model's. */
  readonly kind: 'stdout' | 'stderr' | 'said' | 'start' | 'note' | 'fault';
  readonly text: string;
}

export interface LogLine extends LineContent {
  /** The event that brought it, whose id is the same for every viewer. */
  readonly eventId: number;
  readonly time: string;
}

/** A model's paragraph is broken into lines, so that each of them says whose words they are. */
const SAID_COLUMNS = 80;

export function logLine({ id, ts }: RunEvent, { step, kind, text }: LineContent): LogLine {
  return { step, kind, text, eventId: id, time: ts };
}

export function outputLines(
  step: string,
  part: StepView['part'],
  kind: OutputStream,
  text: string,
): LineContent[] {
  if (part !== 'turn' || kind !== 'stdout') return [{ step, kind, text }];
  return rowsOf(visible(withoutEscapes(text)), SAID_COLUMNS).map((row) => ({
    step,
    kind: 'said',
    text: `model │ ${row}`,
  }));
}

export function withoutEscapes(text: string): string {
  if (!text.includes('\x1b')) return text;
  return text.replace(CONTROL, (code) => (code.startsWith('\x1b') ? '' : code));
}

/** The characters that a line shows. */
export function shownText(text: string): string {
  return lastFrameOf(text).replace(CONTROL, '').replaceAll('\n', ' ');
}
