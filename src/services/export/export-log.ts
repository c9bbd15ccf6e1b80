import { unpackEvent, type PackedEvent } from '../../actors/packed-json.js';
import type { RunEvent } from '../../protocol/events.js';
import { callNote, ownerOfCall, partOf, resultLines, turnIn } from '../../protocol/investigation.js';
import { splitStepId } from '../../protocol/step-path.js';
import { truncatedFieldsOf, truncationNote } from '../../protocol/truncation.js';
import { CONTROL, lastFrameOf } from '../../protocol/control-characters.js';
import type { EventStreams } from '../streams/event-streams.js';

/** All that a run and its sub-runs have printed so far, as plain text. It is read only as fast as it is taken. */
export async function exportLog(streams: EventStreams, runId: string): Promise<ReadableStream<Uint8Array>> {
  const pages = await streams.open(runId, { isLive: false });
  return ReadableStream.from(textOf(pages ?? []));
}

async function* textOf(
  pages: AsyncIterable<readonly PackedEvent[]> | Iterable<never>,
): AsyncGenerator<Uint8Array> {
  const writer = new LogWriter();
  for await (const events of pages) {
    const text = events.flatMap((event) => writer.linesOf(unpackEvent(event))).join('');
    if (text !== '') yield Buffer.from(text);
  }
}

/** Each line of output begins with its step, so that parallel steps can be told apart. The runtime's own begin with `---`. */
class LogWriter {
  /** By a sub-run's id: the name of the step that called it. */
  readonly #callers = new Map<string, string>();
  readonly #modelSteps = new Set<string>();

  linesOf(event: RunEvent): string[] {
    if (event.event === 'subrun_started') {
      const { parent_run_id: parentId = '', parent_step_id: callerId = '', run_id: subrunId } = event;
      const above = this.#callers.get(parentId ?? '');
      this.#callers.set(subrunId, above ? `${above}/${callerId}` : callerId);
    }
    if (!('step_id' in event)) return [];
    const name = this.#nameOf(event.step_id);
    const output = (text: string): string => lineOf(`${name} | ${text}`);
    const note = (text: string): string => lineOf(`--- ${name}: ${text}`);

    switch (event.event) {
      case 'stdout':
      case 'stderr':
        return event.partial ? [] : [output(lastFrameOf(event.line))];
      case 'step_started': {
        if (event.type === 'claude') this.#modelSteps.add(event.step_id);
        const item = event.item === undefined ? '' : ` for ${String(event.item)}`;
        const attempt = event.attempt > 1 ? `, attempt ${event.attempt}` : '';
        return [note(`started${item} on ${event.target}${attempt}`)];
      }
      case 'step_waiting':
        return [note(`waits until ${event.wake_at}${event.error ? `: ${event.error.message}` : ''}`)];
      case 'input_received':
        return [note(`answered by ${event.actor}`)];
      case 'step_completed': {
        const { step_id: id, outputs, error, state } = event;
        const part = this.#modelSteps.has(ownerOfCall(id) ?? '') ? partOf(id, 'claude') : undefined;
        const calls = part && state === 'completed' ? (turnIn(id, outputs)?.calls ?? []) : [];
        const truncated = truncatedFieldsOf(outputs);
        return [
          // What a command printed has been written as it came.
          ...(part === 'call' && !('stdout' in outputs) ? resultLines(outputs).map(output) : []),
          ...calls.filter(({ refused }) => refused !== undefined).map((call) => note(callNote(call))),
          ...(truncated ? [note(truncationNote(truncated))] : []),
          ...(error && state !== 'skipped' ? [note(error.message)] : []),
        ];
      }
      default:
        return [];
    }
  }

  #nameOf(stepId: string): string {
    const { subrunId = '', ownId } = splitStepId(stepId);
    const caller = this.#callers.get(subrunId);
    return caller ? `${caller}/${ownId}` : stepId;
  }
}

function lineOf(text: string): string {
  return `${text.replace(CONTROL, '').replaceAll('\n', ' ')}\n`;
}
