import type { RunView } from '#client/run-view';
import type { Prompt, RecordedAnswer, RunEvent } from '#protocol/events';

/** How many of its last lines are kept for a step. */
export const TAIL_LINES = 10;

export interface LoggedAnswer extends RecordedAnswer {
  readonly stepId: string;
  /** Unknown once the run's events have gone. */
  readonly question?: Prompt['question'];
}

/** What the top of a run's page quotes from its events: every answer, and the last lines of output. */
export class RunDigest {
  /** Oldest first. Those of a group's earlier attempts stay. */
  readonly answers: LoggedAnswer[] = [];
  readonly #tails = new Map<string, string[]>();
  #latest: { readonly stepId: string; readonly lines: readonly string[] } | undefined;

  /** `before` is the view without this event. */
  take(event: RunEvent, before: RunView): void {
    if (event.event === 'stdout' || event.event === 'stderr') {
      if (!event.partial) this.#print(event.step_id, event.line);
    } else if (event.event === 'step_started') {
      this.#tails.delete(event.step_id);
    } else if (event.event === 'step_completed') {
      if (!event.error) this.#tails.delete(event.step_id);
    } else if (event.event === 'input_received') {
      const { step_id: stepId, actor, value, comment, detail, ts: at } = event;
      const { reason = 'prompt', question } = before.live.get(stepId)?.prompt ?? {};
      this.answers.push({ stepId, question, reason, actor, value, comment, detail, at });
    }
  }

  /** The end of what the latest attempt printed, for a step that is live or has failed. */
  tailOf(stepId: string): readonly string[] {
    return [...(this.#tails.get(stepId) ?? [])];
  }

  /** The last lines of the step that printed most recently. */
  get latest(): { readonly stepId: string; readonly lines: readonly string[] } | undefined {
    return this.#latest && { ...this.#latest, lines: [...this.#latest.lines] };
  }

  #print(stepId: string, line: string): void {
    let lines = this.#tails.get(stepId);
    if (!lines) this.#tails.set(stepId, (lines = []));
    if (lines.push(line) > TAIL_LINES) lines.shift();
    if (this.#latest?.lines !== lines) this.#latest = { stepId, lines };
  }
}
