import { appendFileSync } from 'node:fs';
import { setTimeout as delay } from 'node:timers/promises';
import type { Cluster } from './cluster.js';
import type { Dice } from './dice.js';
import { HANGING, type Kind } from './workload.js';

/** All that one client did to one run, and all that it was told. */
export interface Errand {
  readonly n: string;
  readonly kind: Kind;
  runId?: string;
  readonly seen: any[];
  /** `accepted` is a 204. Without one, a try whose answer was lost may have landed. */
  readonly answers: { prompt: any; value: string; accepted: boolean }[];
  /** Refusals that neither a cancel nor an earlier try explains. */
  readonly refusals: string[];
  connections: number;
}

/** Starts a run and sees it to its end, going to another replica for each request and again and again for its stream. */
export async function runErrand(cluster: Cluster, errand: Errand, dice: Dice, over: AbortSignal) {
  const { n, kind, seen } = errand;
  const hangs = kind in HANGING;
  const inputs = { n, key: String(dice.between(0, 3)) };
  const cancelAt = dice.between(1, 8);

  async function anyReplica() {
    for (;;) {
      over.throwIfAborted();
      const living = cluster.replicas.map((replica) => replica.current()).filter(({ gone }) => !gone.aborted);
      if (living.length > 0) return dice.pick(living);
      await delay(100);
    }
  }

  /** Tries until a replica says yes or no. */
  async function request(send: (api) => Promise<any>) {
    for (let tries = 1; ; tries++) {
      const { api } = await anyReplica();
      try {
        return { accepted: true, reply: await send(api) };
      } catch (error) {
        if (error.code === 'unavailable') await delay(100);
        else if (error.status === 409 && (tries > 1 || hangs)) return { accepted: false };
        else return (errand.refusals.push(`${error.code}: ${error.message}`), { accepted: false });
      }
    }
  }

  async function answer(prompt) {
    const { step_id, prompt_id, reason } = prompt;
    const choice = hangs ? 'resume' : dice.weighted({ resume: 7, skip: 2, abort: 1 });
    const given = { prompt, value: reason === 'recovery' ? choice : `answer-${n}`, accepted: false };
    errand.answers.push(given);
    const sent = await request((api) => api.answer(errand.runId, { step_id, prompt_id, value: given.value }));
    given.accepted = sent.accepted;
  }

  const playbook = `service_runbook:${kind}`;
  errand.runId = (await request((api) => api.startRun({ playbook, inputs, idempotency_key: n }))).reply
    ?.run_id;
  let hasCancelled = false;
  while (errand.runId && seen.at(-1)?.event !== 'run_completed') {
    for await (const event of visit(await anyReplica(), errand, dice)) {
      seen.push(event);
      if (event.event === 'run_completed' || event.event === 'subrun_completed')
        appendFileSync(cluster.ledger, `over ${event.run_id}\n`);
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
