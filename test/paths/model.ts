import { Decider } from '../../src/machines/decider.js';
import type { Mail, PromptRecord, StepRecord, Stimulus } from '../../src/machines/decision.js';
import { attemptOf } from '../../src/machines/effects.js';
import { ENDINGS, type Ending } from './scripted-steps.js';

/** Something that the world does to a run. */
export type Move =
  | { type: 'claim' | 'cancel' | 'crash' | 'drain' }
  | { type: 'end'; step: string; how: Ending }
  | { type: 'subrun'; step: string; does: 'wait' | 'work' | 'complete' | 'fail' }
  | { type: 'reply'; step: string; value: string }
  /** `racing` is accepted after the owner has read the run and before it commits the tick. */
  | { type: 'deadline'; racing?: Move };

/** A run and all around it, with no database: what the real driver must match after each move. */
export interface World {
  status: 'active';
  now: number;
  /** How long steps have been executing, and how long they may. */
  workedMs: number;
  timeoutMs: number;
  snapshot: any;
  state: string;
  deadline: number | null;
  draining: boolean;
  steps: StepRecord[];
  events: string[];
  prompts: PromptRecord[];
  executing: { step: string; position: string; attempt: number; stopped: boolean }[];
  subruns: { step: string; position: string; attempt: number; stopped: boolean; waits: boolean }[];
  started: string[];
}

const ANSWERS = {
  prompt: ['an answer'],
  approval: ['approve', 'reject'],
  recovery: ['resume', 'skip', 'abort'],
};

const hasEnded = (world: World) => ['completed', 'failed', 'cancelled'].includes(world.state);

export function movesFrom(world: World): Move[] {
  if (hasEnded(world)) return [];
  const cancel: Move = { type: 'cancel' };
  const replies = world.prompts.flatMap(({ prompt }) =>
    ANSWERS[prompt.reason].map((value): Move => ({ type: 'reply', step: prompt.step_id, value })),
  );
  const moves: Move[] = [cancel, ...replies];
  for (const { step, waits } of world.subruns) {
    moves.push(
      ...([waits ? 'work' : 'wait', 'complete', 'fail'] as const).map((does): Move => ({
        type: 'subrun',
        step,
        does,
      })),
    );
  }
  if (world.deadline !== null) moves.push({ type: 'deadline' });
  if (world.executing.length === 0) {
    moves.push({ type: 'claim' });
    const expires = world.prompts.some(({ expiresAt }) => expiresAt !== null && expiresAt === world.deadline);
    if (expires) moves.push(...[cancel, ...replies].map((racing): Move => ({ type: 'deadline', racing })));
    return moves;
  }
  for (const { step } of world.executing) {
    moves.push(...Object.keys(ENDINGS).map((how) => ({ type: 'end', step, how }) as Move));
  }
  return [...moves, { type: 'crash' }, ...(world.draining ? [] : [{ type: 'drain' } as const])];
}

/** The whole tree of actors as one `ActorLogic`, since @xstate/graph would explore only the parent of the tree. */
export function runLogic(facts, inspect) {
  function decide(world: World, stimuli: Stimulus[], racing: Mail[] = []): void {
    let made = 0;
    // Each decision starts from stored JSON, where the real driver keeps its actors: both must give the same.
    const decider = new Decider(facts, JSON.parse(JSON.stringify(world)), {
      newId: () => `id-${world.events.length}-${made++}`,
      inspect,
    });
    const { changes, launches, stops, deadline, park } = decider.decide(stimuli, world.now, {
      mayStartSteps: !world.draining,
    });
    const steps = new Map([...world.steps, ...changes.steps].map((step) => [step.position, step]));
    Object.assign(world, {
      snapshot: changes.snapshot,
      state: changes.state,
      deadline,
      steps: [...steps.values()],
    });
    world.events.push(...changes.events.map(labelOf));
    world.prompts.push(...changes.openPrompts);
    const expired = changes.expirePrompts.filter((attempt) => closePrompt(world, attempt));
    for (const attempt of changes.withdrawPrompts) closePrompt(world, attempt);
    for (const { position, attempt, resolved } of launches) {
      world.executing.push({ step: resolved.stepId, position, attempt, stopped: false });
      world.started.push(`${resolved.stepId}#${attempt}`);
    }
    for (const live of world.executing)
      live.stopped ||= stops.some(({ position }) => position === live.position);
    for (const { caller } of changes.startSubruns) {
      world.subruns.push({ ...attemptOf(caller), step: caller.stepId, stopped: false, waits: false });
    }
    for (const live of world.subruns)
      live.stopped ||= changes.cancelSubruns.includes(steps.get(live.position).subrunId);
    const mail = [...racing, ...expired.map((attempt) => ({ type: 'expired' as const, ...attempt }))];
    if (mail.length > 0) decide(world, [...mail, { type: 'tick' }]);
    // The worker that was shutting down has gone, and the next is a new one.
    else if (park) world.draining = false;
  }

  function deliver(world: World, news: Stimulus[], racing?: Mail[]): void {
    const isOwned = world.executing.length > 0;
    decide(world, isOwned ? [...news, { type: 'tick' }] : claim(news), racing);
  }

  return {
    getInitialSnapshot: (): World => ({
      status: 'active',
      now: 0,
      workedMs: 0,
      timeoutMs: facts.procedure.timeoutMs,
      snapshot: null,
      state: 'pending',
      deadline: null,
      draining: false,
      steps: [],
      events: [],
      prompts: [],
      executing: [],
      subruns: [],
      started: [],
    }),
    transition(before: World, move: Move): World {
      const world: World = structuredClone(before);
      if (move.type === 'drain') world.draining = true;
      else if (move.type === 'cancel' || move.type === 'reply') deliver(world, [post(world, move)]);
      else if (move.type === 'subrun') deliver(world, [noticeOf(world, move)]);
      else if (move.type === 'deadline') {
        const works =
          world.executing.length > 0 || world.subruns.some(({ waits, stopped }) => stopped || !waits);
        if (works) world.workedMs += world.deadline - world.now;
        world.now = world.deadline;
        deliver(world, [], move.racing && [post(world, move.racing)]);
      } else if (move.type === 'end') {
        const [live] = world.executing.splice(
          world.executing.findIndex(({ step }) => step === move.step),
          1,
        );
        const failure = ENDINGS[move.how];
        const result = failure ? undefined : 'done';
        decide(world, [{ type: 'outcome', ...attemptOf(live), result, failure }, { type: 'tick' }]);
      } else {
        Object.assign(world, { executing: [], draining: false });
        deliver(world, []);
      }
      return world;
    },
  };
}

function claim(mail: Stimulus[]): Stimulus[] {
  const recover = { type: 'recover' } as const;
  return [
    ...(mail[0]?.type === 'cancel' ? [...mail, recover] : [recover, ...mail]),
    { type: 'start' },
    { type: 'tick' },
  ];
}

function post(world: World, move: Move): Mail {
  if (move.type !== 'reply') return { type: 'cancel', actor: 'operator' };
  const open = world.prompts.find(({ prompt }) => prompt.step_id === move.step);
  closePrompt(world, open);
  world.events.push(`input_received ${move.step}`);
  return open.prompt.reason === 'recovery'
    ? { type: 'recovery', ...attemptOf(open), choice: move.value as 'resume' }
    : { type: 'answer', ...attemptOf(open), replies: [{ actor: 'operator', value: move.value }] };
}

function noticeOf(world: World, { step, does }: Extract<Move, { type: 'subrun' }>): Stimulus {
  const live = world.subruns.find((subrun) => subrun.step === step);
  live.waits = does === 'wait';
  if (does === 'wait' || does === 'work') {
    return { type: 'subrunClock', ...attemptOf(live), clock: live.waits ? 'stopped' : 'running' };
  }
  world.subruns = world.subruns.filter((subrun) => subrun !== live);
  const failure = does === 'fail' ? { code: 'subrun' as const, message: 'It failed.' } : null;
  return { type: 'outcome', ...attemptOf(live), result: {}, failure };
}

function closePrompt(world: World, { position }: { position: string }): boolean {
  const before = world.prompts.length;
  world.prompts = world.prompts.filter((open) => open.position !== position);
  return world.prompts.length < before;
}

export function labelOf(event): string {
  return [event.event, event.step_id, event.state ?? event.reason ?? event.attempt].filter(Boolean).join(' ');
}

/** A snapshot without times, counts of attempts and wording, which would make the graph endless. */
export function shapeOf(snapshot): string {
  return JSON.stringify(snapshot, (key, value) => {
    if (['attempt', 'remainingMs', 'message'].includes(key)) return undefined;
    return key === 'deadline' ? value !== null : value;
  });
}

export function keyOf(world: World): string {
  return `${shapeOf(world.snapshot)} ${world.steps.map(({ state }) => state)} ${world.draining} ${world.subruns.map(({ waits }) => waits)}`;
}
