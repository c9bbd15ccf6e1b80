const MOST_FAILURES = 10;
const WINDOW_MS = 60_000;
const MOST_ADDRESSES = 10_000;

/** Counts each address's wrong credentials, a minute at a time. */
export class FailedAttempts {
  readonly #windows = new Map<string, { count: number; readonly endsAt: number }>();

  /** How many seconds the address must wait, if it has failed too often. */
  waitOf(address: string): number | undefined {
    const { count = 0, endsAt = 0 } = this.#windows.get(address) ?? {};
    return count >= MOST_FAILURES && endsAt > Date.now()
      ? Math.ceil((endsAt - Date.now()) / 1000)
      : undefined;
  }

  note(address: string): void {
    const window = this.#windows.get(address);
    if (window && window.endsAt > Date.now()) return void window.count++;
    this.#windows.delete(address);
    this.#windows.set(address, { count: 1, endsAt: Date.now() + WINDOW_MS });
    const [oldest = address] = this.#windows.keys();
    if (this.#windows.size > MOST_ADDRESSES) this.#windows.delete(oldest);
  }
}
