import { randomUUID } from 'node:crypto';
import type { Logger } from 'pino';
import type { Inspect } from '../machines/actor-tree.js';
import { Decider } from '../machines/decider.js';
import type { Stimulus } from '../machines/decision.js';
import type { Ownership } from '../persistence/commit.js';
import type { Db } from '../persistence/database.js';
import { readInbox, type Letter } from '../persistence/inbox.js';
import { loadRun } from '../persistence/load-run.js';
import { StepError } from '../protocol/errors.js';
import { localExecutionRefusal } from '../spec/local-gate.js';
import type { Project } from '../spec/project.js';
import { Executions } from './executions.js';
import type { Heartbeat } from './heartbeat.js';
import { keepTrying } from './keep-trying.js';
import type { PinnedPlaybooks } from './pinned-playbooks.js';
import { RunWriter } from './run-writer.js';

/** A longer `setTimeout` would fire at once. An early tick does no harm. */
const LONGEST_TIMER_MS = 2 ** 31 - 1;

export interface DriverServices {
  readonly db: Db;
  readonly log: Logger;
  readonly project: Project;
  readonly playbooks: PinnedPlaybooks;
  readonly heartbeat: Heartbeat;
  /** Aborted once the worker is shutting down: steps may end, but no more begin. */
  readonly draining: AbortSignal;
  readonly inspect?: Inspect;
}

/** Moves one owned run on: decide, commit, and only then act. It returns when the run parks, ends or is lost. */
export class RunDriver {
  readonly #services: DriverServices;
  readonly #owner: Ownership;
  readonly #abandoned = new AbortController();
  readonly #writer: RunWriter;
  readonly #news: Stimulus[] = [];
  #log: Logger;
  #executions: Executions | undefined;
  #mayHaveMail = false;
  #wake: () => void = () => undefined;

  constructor(services: DriverServices, owner: Ownership) {
    this.#services = services;
    this.#owner = owner;
    this.#log = services.log.child({ run_id: owner.runId });
    this.#writer = new RunWriter(services.db, owner, { signal: this.#abandoned.signal, log: this.#log });
  }

  /** Rejects on a crash, with nothing of the crashed decision committed and the run's steps stopped. */
  async drive(): Promise<void> {
    try {
      await this.#loop();
    } catch (error) {
      if (!this.#abandoned.signal.aborted) throw error;
    } finally {
      this.abandon();
      await this.interrupt('This worker no longer has the run.');
    }
  }

  checkMail(): void {
    this.#mayHaveMail = true;
    this.#wake();
  }

  /** Stops the executing steps. Their outcome is then unknown, so the operator is asked. */
  async interrupt(why: string): Promise<void> {
    await this.#executions?.stopAll(new StepError('interrupted', `${why} The step may or may not have run.`));
  }

  /** Writes nothing more. The run's next owner recovers it. */
  abandon(): void {
    this.#abandoned.abort();
    void this.interrupt('This worker no longer has the run.');
    this.#wake();
  }

  async #loop(): Promise<void> {
    const { heartbeat, draining } = this.#services;
    const { decider, executions, inbox } = await this.#restore();
    let letters = inbox;
    let stimuli = onClaim(inbox);
    for (;;) {
      const decision = decider.decide(stimuli, heartbeat.now(), { mayStartSteps: !draining.aborted });
      const { changes, park } = decision;
      const consumed = letters.map(({ id }) => id);
      const receipt = await this.#writer.commit({ changes, consumed, park });
      if (changes.ending)
        this.#log.info({ state: changes.state, error: changes.ending.error }, 'The run ended.');
      if (!receipt.owned || this.#abandoned.signal.aborted) return;

      executions.add(decision.launches);
      for (const attempt of decision.stops)
        executions.stop(attempt, new StepError('cancelled', 'Told to stop.'));
      // A cancel that was accepted before this commit is honoured before anything in it starts.
      if (!receipt.inbox.some(({ mail }) => mail.type === 'cancel')) executions.launch();

      letters = receipt.inbox.length > 0 ? receipt.inbox : await this.#waitForNews(decision.deadline);
      stimuli = [...this.#news.splice(0), ...letters.map(({ mail }) => mail), { type: 'tick' }];
    }
  }

  async #restore(): Promise<{ decider: Decider; executions: Executions; inbox: readonly Letter[] }> {
    const { db, project, playbooks, heartbeat, inspect } = this.#services;
    const { runId } = this.#owner;
    const stored = await this.#read(() => loadRun(db, runId));
    const playbook = await playbooks.get(stored.version, (query) => this.#read(query));
    if (!playbook.runtime) throw new Error(`${playbook.ref} has no runtime section.`);
    this.#log = this.#log.child({ playbook: playbook.ref });
    this.#log.info('Claimed the run.');

    const run = { id: runId, url: `${project.publicUrl ?? ''}/runs/${runId}`, actor: stored.actor };
    const facts = { playbook, procedure: playbook.runtime, inputs: stored.inputs, run, hosts: project.hosts };
    const decider = new Decider(facts, stored, { newId: randomUUID, inspect });
    this.#executions = new Executions(
      {
        heartbeat,
        log: this.#log,
        workDir: stored.homeDir ?? project.dir,
        localRefusal: localExecutionRefusal(playbook, project, { named: stored.homeDir !== null }),
        storeOutput: async (output) => {
          if (!(await this.#writer.commit({ output })).owned) this.abandon();
        },
      },
      (outcome) => {
        this.#news.push(outcome);
        this.#wake();
      },
    );
    return { decider, executions: this.#executions, inbox: stored.inbox };
  }

  /** Returns when an outcome has come, the deadline has passed, or there is mail, which it returns. */
  async #waitForNews(wakeAt: number | null): Promise<readonly Letter[]> {
    const { db, heartbeat } = this.#services;
    for (;;) {
      this.#abandoned.signal.throwIfAborted();
      if (this.#mayHaveMail) {
        this.#mayHaveMail = false;
        const letters = await this.#read(() => readInbox(db, this.#owner.runId));
        if (letters.length > 0) return letters;
        continue;
      }
      const waitMs = wakeAt === null ? Infinity : wakeAt - heartbeat.now();
      if (this.#news.length > 0 || waitMs <= 0) return [];
      let timer: NodeJS.Timeout | undefined;
      await new Promise<void>((resolve) => {
        this.#wake = resolve;
        timer = setTimeout(resolve, Math.min(waitMs, LONGEST_TIMER_MS));
      });
      clearTimeout(timer);
    }
  }

  #read<Result>(query: () => Promise<Result>): Promise<Result> {
    return keepTrying(query, { signal: this.#abandoned.signal, log: this.#log });
  }
}

/** A run that has been told to cancel hears that before it is recovered, so nobody is asked about its steps. */
function onClaim(inbox: readonly Letter[]): Stimulus[] {
  const mail = inbox.map((letter) => letter.mail);
  const recover = { type: 'recover' } as const;
  const news = mail.some(({ type }) => type === 'cancel') ? [...mail, recover] : [recover, ...mail];
  return [...news, { type: 'start' }, { type: 'tick' }];
}
