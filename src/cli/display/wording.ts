import { styleText } from 'node:util';
import { approvalNotes, awaitedStart } from '../../client/run-notes.js';
import type { RunSummary } from '../../protocol/api.js';
import { artifactText, isArtifact } from '../../protocol/artifact.js';
import type { Prompt } from '../../protocol/events.js';
import { stringifyJson, type Json, type JsonObject } from '../../protocol/json.js';
import { hasEnded, type RunState, type StepState } from '../../protocol/states.js';
import { plainLine, plainText } from './safe-text.js';

export { durationBound, elapsed } from '../../client/elapsed.js';

export const dim = (text: string): string => styleText('dim', text);
export const bold = (text: string): string => styleText('bold', text);

/** Paints text in the colour of a state. */
export function inColourOf(state: RunState | StepState, text: string = state): string {
  if (state === 'completed') return styleText('green', text);
  if (state === 'skipped' || state === 'pending') return dim(text);
  if (state === 'running') return styleText('cyan', text);
  const isFault = state.startsWith('failed') && state !== 'failed:cancelled';
  return styleText(isFault ? 'red' : 'yellow', text);
}

/** Local time, as `2025-01-31 14:05:09`. */
export function localTime(timestamp: string): string {
  const date = new Date(timestamp);
  const shifted = new Date(date.getTime() - date.getTimezoneOffset() * 60_000);
  return shifted.toISOString().slice(0, 19).replace('T', ' ');
}

export function counted(count: number, noun: string): string {
  return `${count} ${noun}${count === 1 ? '' : 's'}`;
}

/** A value as one would type it, or for a file, its description. */
export function valueText(value: Json): string {
  if (isArtifact(value)) return plainText(artifactText(value));
  return plainText(typeof value === 'string' ? value : stringifyJson(value));
}

export function runStateText(run: RunSummary): string {
  const { state, overdue, cancel_requested_by: canceller, abandon_requested_by: abandoner } = run;
  const stopping = abandoner ? `abandoning (${abandoner})` : canceller && `cancelling (${canceller})`;
  const pauser = run.pause_requested_by;
  const pausing = pauser && `${state === 'awaiting_input' ? 'paused' : 'pausing'} (${pauser})`;
  const startAt = awaitedStart(run);
  const starting = startAt && `starts ${localTime(startAt)}`;
  const notes = hasEnded(state)
    ? [run.has_left_undone && 'left work undone']
    : [starting, stopping, pausing, overdue && 'overdue'];
  return (
    inColourOf(state) +
    notes.map((note) => (note ? styleText('yellow', `, ${plainLine(note)}`) : '')).join('')
  );
}

/** A question, and for an approval the limit and the timeouts that could stop what follows. */
export function questionText(prompt: Prompt): string {
  return [plainText(prompt.question).trimEnd(), ...approvalNotes(prompt).map(plainLine)].join('\n');
}

export function indented(text: string, indent = '  '): string {
  return indent + text.trimEnd().replaceAll('\n', `\n${indent}`);
}

/** Named values under a heading, or no lines if there are none. */
export function valueLines(heading: string, values: JsonObject): string[] {
  const lines = Object.entries(values).map(
    ([name, value]) => `  ${dim(`${plainLine(name)}:`)} ${valueText(value).replaceAll('\n', '\n    ')}`,
  );
  return lines.length > 0 ? ['', bold(heading), ...lines] : [];
}
