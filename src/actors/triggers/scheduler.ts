import type { Logger } from 'pino';
import { advanceScheduleMark, readScheduleMark } from '../../persistence/schedules.js';
import { fingerprint } from '../../security/fingerprint.js';
import type { Playbook, Trigger } from '../../spec/playbook.js';
import { mayPass } from '../keep-trying.js';
import type { RequestServices } from '../requests/services.js';
import { fire } from './fire.js';

/** A tick that a server was up for, and could not start for this long, counts as missed. */
const LATE_MS = 60_000;
const RESCAN_MS = 5_000;

interface Timed {
  readonly playbook: Playbook;
  readonly trigger: Extract<Trigger, { type: 'cron' }>;
}

/** Every server fires every tick, and the tick's time makes those one run. So there is no leader to lose. */
export class Scheduler {
  readonly #services: RequestServices;
  readonly #log: Logger;
  /** By schedule: the instant up to which this server has dealt with its ticks. */
  readonly #reached = new Map<string, number>();
  #timed = new Map<string, Timed>();
  #invalid = new Set<string>();
  #scannedAt = -Infinity;

  constructor(services: RequestServices, log: Logger) {
    this.#services = services;
    this.#log = log;
  }

  async runOnce(now: number): Promise<void> {
    if (Math.abs(now - this.#scannedAt) >= RESCAN_MS) await this.#scan(now);
    for (const [key, timed] of this.#timed) {
      const { schedule } = timed.trigger;
      const before = this.#reached.get(key);
      let reached = Math.max(before ?? now, now - LATE_MS);
      if (reached !== before) await this.#settleMissed(key, timed, reached);
      for (let tick = schedule.next(reached); tick !== undefined && tick <= now; tick = schedule.next(tick)) {
        await this.#fire(timed, tick);
        await advanceScheduleMark(this.#services.db, key, tick);
        this.#reached.set(key, (reached = tick));
      }
      this.#reached.set(key, Math.max(reached, now));
    }
  }

  async #scan(now: number): Promise<void> {
    const { catalogue, homeOfNewRuns } = this.#services;
    const found = new Map<string, Timed>();
    for (const playbook of await catalogue.triggered()) {
      for (const trigger of playbook.triggers) {
        if (trigger.type !== 'cron') continue;
        const key = fingerprint([playbook.ref, trigger.id, trigger.written, homeOfNewRuns?.dir ?? null]);
        found.set(key, { playbook, trigger });
      }
    }
    for (const key of this.#reached.keys()) if (!found.has(key)) this.#reached.delete(key);
    [this.#timed, this.#scannedAt] = [found, now];
    await this.#reportInvalid();
  }

  /** A slip in an edit silences all of a file's triggers, and no person is there to be refused. */
  async #reportInvalid(): Promise<void> {
    const { invalid } = await this.#services.catalogue.list();
    for (const { file, errors } of invalid) {
      if (this.#invalid.has(file)) continue;
      this.#log.warn(
        { file, line: errors[0]?.line },
        'A playbook is not valid, so no trigger of it fires. `playbook validate` says why.',
      );
    }
    this.#invalid = new Set(invalid.map(({ file }) => file));
  }

  async #settleMissed(key: string, timed: Timed, until: number): Promise<void> {
    const { playbook, trigger } = timed;
    const mark = await readScheduleMark(this.#services.db, key);
    const latest = mark === undefined ? undefined : trigger.schedule.latest(mark, until);
    if (mark !== undefined && latest !== undefined) {
      const [from, to] = [trigger.schedule.next(mark) ?? latest, latest].map((tick) =>
        new Date(tick).toISOString(),
      );
      const what = trigger.catchesUp ? 'The latest runs now.' : 'They are dropped.';
      this.#log.warn({ playbook: playbook.ref, trigger: trigger.id, from, to }, `Ticks were missed. ${what}`);
      if (trigger.catchesUp) await this.#fire(timed, latest);
    }
    await advanceScheduleMark(this.#services.db, key, until);
  }

  async #fire({ playbook, trigger }: Timed, tick: number): Promise<void> {
    const cause = new Date(tick).toISOString();
    try {
      await fire(this.#services, { playbook, trigger, cause });
    } catch (err) {
      if (mayPass(err)) throw err;
      this.#log.error(
        { playbook: playbook.ref, trigger: trigger.id, tick: cause, err },
        'A tick could not start its run.',
      );
    }
  }
}
