import { expect, onTestFinished, test } from 'vitest';
import { spawnServer } from '../support/cli.js';
import { startCore } from '../support/core.js';
import { query } from '../support/database.js';
import { allEvents, approval, ended, eventLike, projectFiles, start } from '../support/runs.js';

async function open({ serve }) {
  // The commit that releases the lock needs a transaction, so the answer cannot take the way of a warm run.
  const files = projectFiles({ ask: { lock: '{{ run.id }}', steps: [approval('ok')] } });
  const { core, dir, databaseUrl, stop } = await startCore({ files, serve });
  onTestFinished(stop);
  /** The next `times` entries of the audit log fail, each at the end of its request's transaction. */
  const loseDeadlocks = (times: number) =>
    query(
      databaseUrl,
      `drop sequence if exists tries; create sequence tries;
       create or replace function lose() returns trigger language plpgsql as $$
         begin if nextval('tries') <= ${times} then raise deadlock_detected; end if; return new; end $$;
       drop trigger if exists lose on playbook_audit;
       create trigger lose before insert on playbook_audit for each row execute function lose()`,
    );
  return {
    api: core.as({ name: 'operator', role: 'operator', groups: [] }),
    dir,
    databaseUrl,
    loseDeadlocks,
  };
}

test('a request that loses a deadlock is repeated, and lands once', async () => {
  const { api, loseDeadlocks } = await open({ serve: true });
  const requests = {
    input_received: (runId) => api.answer(runId, { step_id: 'ok', value: 'approve' }),
    run_cancelling: (runId) => api.cancel(runId),
  };
  for (const [event, send] of Object.entries(requests)) {
    await loseDeadlocks(2);
    const runId = await start(api, 'ask');
    await eventLike(api, runId, { event: 'awaiting_input' });
    await loseDeadlocks(2);
    await send(runId);
    expect((await ended(api, runId)).state).toBe(event === 'run_cancelling' ? 'cancelled' : 'completed');
    expect((await allEvents(api, runId)).filter((each) => each.event === event)).toHaveLength(1);
  }
});

test('one that keeps losing is told to try again, with a server or without', async () => {
  const { api, dir, databaseUrl, loseDeadlocks } = await open({ serve: false });
  const server = await spawnServer({ cwd: dir, databaseUrl });
  onTestFinished(() => server.kill('SIGKILL'));
  const runId = await start(api, 'ask');
  await loseDeadlocks(100);
  for (const each of [api, server.api])
    await expect(each.cancel(runId)).rejects.toMatchObject({ status: 503, code: 'unavailable' });
  expect(await api.getRun(runId)).toMatchObject({ cancel_requested_by: null });
});
