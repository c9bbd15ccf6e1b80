import { createStore } from '@xstate/store';
import { createClient } from '#client/index';
import { Transport } from '#client/transport';
import type { Actor } from '#protocol/actor';
import { INTERNAL_PREFIX, RUNNER_PREFIX, type Inbox, type InboxItem } from '#protocol/console';
import { ApiError, messageOf } from '#protocol/errors';
import type { SignInMethods } from '#protocol/sign-in';
import { readable } from 'svelte/store';
import { announceActorChange } from '../runner/actor-watch';
import { noteContact } from '../runner/outage';

/** Each change names the actor that the page shows, and the server refuses it if the browser is now someone else. */
const options = { url: '', actor: () => store.getSnapshot().context.actor?.name };
export const api = createClient(options);
export const internal = new Transport(options, INTERNAL_PREFIX);
export const runnerApi = new Transport(options, RUNNER_PREFIX);
const transport = new Transport(options);

interface Visit {
  /** Null once it is known that nobody is signed in. */
  readonly actor?: Actor | null;
  /** Whom the page showed, until someone else signed in elsewhere in this browser. */
  readonly formerName?: string | undefined;
  readonly methods?: SignInMethods;
  readonly inbox?: readonly InboxItem[];
  readonly isInboxCut?: boolean;
  readonly fault?: string | undefined;
}

const store = createStore({
  context: {} as Visit,
  on: { learnt: (visit: Visit, { news }: { news: Visit }) => ({ ...visit, ...news }) },
});
const learn = (news: Visit): void => store.send({ type: 'learnt', news });

export const visit = readable(store.getSnapshot().context, (set) => {
  set(store.getSnapshot().context);
  return store.subscribe(({ context }) => set(context)).unsubscribe;
});

/** Refreshes are numbered, since an answer that a later one has overtaken may be about whoever was signed in before. */
let [refreshes, newest] = [0, 0];

/** Finds out who is signed in and what waits for them. This is how the console notices that a session has ended or changed. */
export async function refresh(): Promise<void> {
  const turn = ++refreshes;
  try {
    if (!store.getSnapshot().context.methods)
      learn({ methods: await internal.get<SignInMethods>('/sign-in-methods') });
    const actor = await transport.get<Actor>('/session');
    if (turn < newest) return;
    newest = turn;
    const known = store.getSnapshot().context.actor;
    learn({ actor, ...(known && known.name !== actor.name && { formerName: known.name, inbox: [] }) });
    const { items, is_cut } = await internal.get<Inbox>('/inbox');
    if (turn === newest) learn({ fault: undefined, inbox: items, isInboxCut: is_cut });
    noteContact();
  } catch (error) {
    if (turn < newest) return;
    learn(
      error instanceof ApiError && error.status === 401
        ? { actor: null, formerName: undefined, inbox: [], fault: undefined }
        : { fault: messageOf(error) },
    );
  }
}

export function forgetFormerActor(): void {
  learn({ formerName: undefined });
}

export async function signIn(proof: { token: string } | { code: string }): Promise<void> {
  const actor = await transport.read<Actor>(await transport.change('POST', '/session', proof));
  newest = ++refreshes;
  learn({ actor });
  announceActorChange();
}

export async function signOut(): Promise<void> {
  try {
    await transport.change('DELETE', '/session');
    location.assign('/');
  } catch (error) {
    // The session is over already, or is someone else's, which is not this page's to end.
    if (!(error instanceof ApiError && (error.status === 401 || error.code === 'actor_changed'))) throw error;
  }
  announceActorChange();
}
