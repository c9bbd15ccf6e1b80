import { constants } from 'node:os';

/** A wrapper such as npm passes on the Ctrl-C that the terminal has already sent to the whole process group. */
const ECHO_MS = 200;

/** Turns the signals that would kill this process into requests that it can honour in good order. */
export class Signals {
  readonly #interrupted = new AbortController();
  readonly #terminated = new AbortController();
  readonly #onSecondInterrupt: () => void;
  #interruptedAt = 0;

  /** The first Ctrl-C. */
  readonly interrupted: AbortSignal = this.#interrupted.signal;
  /** SIGTERM or SIGHUP. */
  readonly terminated: AbortSignal = this.#terminated.signal;
  readonly either: AbortSignal = AbortSignal.any([this.interrupted, this.terminated]);

  constructor(onSecondInterrupt: () => void) {
    this.#onSecondInterrupt = onSecondInterrupt;
    process.on('SIGINT', () => this.interrupt());
    for (const name of ['SIGTERM', 'SIGHUP'] as const) {
      process.on(name, () => this.#terminated.abort(128 + constants.signals[name]));
    }
  }

  /** What a shell would report had the signal killed this process. Undefined until there has been one. */
  get exitCode(): number | undefined {
    return this.either.reason as number | undefined;
  }

  /** Also called for a Ctrl-C at a question, where the terminal sends a key and no signal. */
  interrupt(): void {
    if (!this.interrupted.aborted) {
      this.#interruptedAt = performance.now();
      this.#interrupted.abort(128 + constants.signals.SIGINT);
    } else if (performance.now() - this.#interruptedAt > ECHO_MS) {
      this.#onSecondInterrupt();
    }
  }
}

/** Calls the listener on abort, or now if that has already happened. */
export function whenAborted(signal: AbortSignal, listener: () => void): void {
  if (signal.aborted) listener();
  else signal.addEventListener('abort', listener, { once: true });
}
