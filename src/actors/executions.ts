import type { Launch, Outcome } from '../machines/decision.js';
import type { Attempt } from '../machines/effects.js';
import type { StepError } from '../protocol/errors.js';
import { runStep, type StepSurroundings } from './step-runner.js';

interface Execution {
  readonly launch: Launch;
  readonly controller: AbortController;
  done?: Promise<void>;
}

/** One run's attempts, from the commit that starts each to its outcome. */
export class Executions {
  readonly #around: StepSurroundings;
  readonly #report: (outcome: Outcome) => void;
  readonly #live = new Map<string, Execution>();

  constructor(around: StepSurroundings, report: (outcome: Outcome) => void) {
    this.#around = around;
    this.#report = report;
  }

  /** Nothing runs until `launch`. An attempt that is stopped before then never reaches its executor. */
  add(launches: readonly Launch[]): void {
    for (const launch of launches)
      this.#live.set(launch.position, { launch, controller: new AbortController() });
  }

  launch(): void {
    for (const execution of this.#live.values()) {
      const { launch, controller } = execution;
      execution.done ??= runStep(launch, controller.signal, this.#around).then((outcome) => {
        this.#live.delete(launch.position);
        this.#report(outcome);
      });
    }
  }

  stop({ position }: Attempt, reason: StepError): void {
    this.#live.get(position)?.controller.abort(reason);
  }

  /** Resolves once their work has stopped. */
  async stopAll(reason: StepError): Promise<void> {
    const live = [...this.#live.values()];
    for (const { controller } of live) controller.abort(reason);
    await Promise.all(live.flatMap(({ done }) => done ?? []));
  }
}
