import { appendFileSync } from 'node:fs';
import { setTimeout as delay } from 'node:timers/promises';
import type { Cluster } from './cluster.js';
import { diceFor, type Dice } from './dice.js';
import { HANGING, type Kind } from './workload.js';

/** All that one client did to one run, and all that it was told. */
export interface Errand {
  readonly n: string;
  readonly kind: Kind;
  /** The run starts paused, or is paused at this event, or neither. */
  readonly pauseAt?: 'start' | number;
  /** A request to pause was accepted. */
  hasPaused?: boolean;
  runId?: string;
  readonly seen: any[];
  /** `accepted` is a 204. Without one, a try whose answer was lost may have landed. */
  readonly answers: { prompt: any; value: string; accepted: boolean }[];
  /** Refusals that neither a cancel nor an earlier try explains. */
  readonly refusals: string[];
  connections: number;
}

/** How often each answer is given, by the prompt's reason. */
const CHOICES = {
  recovery: { resume: 7, skip: 2, abort: 1 },
  failure: { retry: 2, skip: 1, abort: 1 },
  paused: { continue: 3, step: 5, skip: 1, abort: 1 },
  undo: { undo: 2, skip: 1 },
  manual: { done: 2, failed: 1 },
  approval: { approve: 1 },
  confirm: { run: 4, skip: 1 },
};

/** A run that hangs must come to the step that hangs, unless the cancel comes first. */
const CHOICES_IF_HANGING = { ...CHOICES, recovery: { resume: 1 }, paused: { continue: 1, step: 2 } };

/** A step that is resumed no longer has an unknown outcome. */
const CHOICES_IF_SLOW = { ...CHOICES, recovery: { resume: 1, skip: 2, abort: 2 } };

/** One run in four is paused, and most of those that have sub-runs side by side. */
export function pauseFor(kind: Kind, dice: Dice): Errand['pauseAt'] {
  const when = dice.weighted({ never: kind === 'pair' ? 1 : 9, start: 1, later: 2 });
  return when === 'never' ? undefined : when === 'start' ? when : dice.between(1, 10);
}

/** Starts a run and sees it to its end, going to another replica for each request and again and again for its stream. */
export async function runErrand(cluster: Cluster, errand: Errand, dice: Dice, over: AbortSignal) {
  const { n, kind, pauseAt, seen } = errand;
  const hangs = kind in HANGING;
  const inputs = { n, key: String(dice.between(0, 3)) };
  const cancelAt = dice.between(1, kind === 'hang-undo' ? 16 : 8);
  // How often the other dice are thrown depends on timing, and the answers should not.
  const choices = diceFor('choices', dice.between(0, 2 ** 30));

  async function anyReplica() {
    for (;;) {
      over.throwIfAborted();
      const living = cluster.replicas.map((replica) => replica.current()).filter(({ gone }) => !gone.aborted);
      if (living.length > 0) return dice.pick(living);
      await delay(100);
    }
  }

  /** Tries until a replica says yes or no. */
  async function request(send: (api) => Promise<any>, mayBeLate = hangs) {
    for (let tries = 1; ; tries++) {
      const { api } = await anyReplica();
      try {
        return { accepted: true, reply: await send(api) };
      } catch (error) {
        if (error.code === 'unavailable') await delay(100);
        else if (error.status === 409 && (tries > 1 || mayBeLate)) return { accepted: false };
        else return (errand.refusals.push(`${error.code}: ${error.message}`), { accepted: false });
      }
    }
  }

  async function answer(prompt) {
    const { step_id, prompt_id, reason } = prompt;
    const weights = (hangs ? CHOICES_IF_HANGING : kind === 'undo-slow' ? CHOICES_IF_SLOW : CHOICES)[reason];
    // An approval and a model's turn cannot be skipped.
    const offered = weights && (prompt.effects?.skip ? weights : { ...weights, skip: 0 });
    const value = offered ? choices.weighted(offered) : `answer-${n}`;
    const given = { prompt, value, accepted: false };
    errand.answers.push(given);
    // A run that does not really wait gets the time to show that in the ledger, before the line for this answer.
    if (['failure', 'paused', 'approval', 'confirm'].includes(reason)) await delay(choices.between(0, 150));
    appendFileSync(
      cluster.ledger,
      `answer ${prompt.run_id} ${step_id.replace(`${prompt.run_id}/`, '')} - ${prompt_id}\n`,
    );
    const comment = reason === 'manual' ? `note-${n}` : undefined;
    given.accepted = (
      await request((api) => api.answer(errand.runId, { step_id, prompt_id, value, comment }))
    ).accepted;
  }

  const playbook = `service_runbook:${kind}`;
  const start = {
    playbook,
    inputs,
    idempotency_key: n,
    guided: kind === 'guided',
    step: pauseAt === 'start',
  };
  errand.runId = (await request((api) => api.startRun(start))).reply?.run_id;
  let hasCancelled = false;
  while (errand.runId && seen.at(-1)?.event !== 'run_completed') {
    for await (const event of visit(await anyReplica(), errand, dice)) {
      seen.push(event);
      if (event.event === 'run_completed' || event.event === 'subrun_completed')
        appendFileSync(cluster.ledger, `over ${event.run_id}\n`);
      // This names a sub-run if the event is one's. Either may have ended by now.
      if (event.id === pauseAt)
        errand.hasPaused = (await request((api) => api.pause(event.run_id), true)).accepted;
      if (event.event === 'awaiting_input') await answer(event);
      if (hangs && !hasCancelled && (event.id >= cancelAt || event.line === 'hanging')) {
        hasCancelled = true;
        await request((api) => api.cancel(errand.runId));
      }
    }
  }
}

/** Reads on from the last event seen, and hangs up after a few more or a short while. */
async function* visit({ api, gone }, errand: Errand, dice: Dice) {
  const leave = new AbortController();
  const hangUp = () => leave.abort();
  const timer = setTimeout(hangUp, dice.between(2_000, 5_000));
  let left = dice.between(1, 30);
  gone.addEventListener('abort', hangUp);
  errand.connections++;
  try {
    for await (const event of api.watch(errand.runId, {
      after: errand.seen.at(-1)?.id,
      signal: leave.signal,
    })) {
      yield event;
      if (--left === 0) return;
    }
  } catch (error) {
    if (error.code !== 'unavailable') errand.refusals.push(`${error.code}: ${error.message}`);
    await delay(100);
  } finally {
    clearTimeout(timer);
    gone.removeEventListener('abort', hangUp);
  }
}
