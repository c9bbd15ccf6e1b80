import type { Logger } from 'pino';
import type { StartedRun } from '../../protocol/api.js';
import { ApiError } from '../../protocol/errors.js';
import type { Json } from '../../protocol/json.js';
import { hashOf, isSignedBy } from '../../security/credentials.js';
import type { RequestServices } from '../requests/services.js';
import { missingSecrets } from '../secrets/missing-secrets.js';
import { fire } from './fire.js';

/** The headers that expressions may read. The rest could hold a proxy's credentials. */
const SHOWN_HEADER = /^x-(?:github|gitea|forgejo)-/;

export interface Delivery {
  readonly ref: string;
  readonly triggerId: string;
  /** By lower-case name. */
  readonly headers: Readonly<Record<string, string | string[] | undefined>>;
  readonly body: Uint8Array;
  /** Called only once the signature is known to be good. */
  readPayload(): Json;
}

/** Until the signature is checked the sender is a stranger, who is not told what exists or what is wrong with it. */
export async function receiveHook(
  services: RequestServices,
  log: Logger,
  delivery: Delivery,
): Promise<StartedRun | undefined> {
  const { db, vault, catalogue } = services;
  const { ref, triggerId, headers, body } = delivery;
  const refuse = (reason: string): never => {
    log.warn({ playbook: ref, trigger: triggerId, reason }, 'Refused a webhook.');
    throw new ApiError(
      'unauthenticated',
      "No webhook here has that signature in X-Hub-Signature-256. The server's log says why.",
    );
  };
  const playbook = await catalogue.find(ref).catch((error: unknown) => {
    if (error instanceof ApiError) return refuse(error.message);
    throw error;
  });
  const trigger = playbook.triggers.find(({ id }) => id === triggerId);
  if (trigger?.type !== 'webhook') return refuse('The playbook has no such webhook.');
  const secret =
    (await vault.readSecrets(db, [trigger.secret])).get(trigger.secret) ??
    refuse(missingSecrets([trigger.secret]));
  if (!isSignedBy(secret, body, String(headers['x-hub-signature-256']))) refuse('The signature is wrong.');
  if (headers['x-github-event'] === 'ping') return undefined;

  const shown = Object.entries(headers).flatMap(([name, value]) =>
    SHOWN_HEADER.test(name) ? [[name, String(value)]] : [],
  );
  const values = { payload: delivery.readPayload(), headers: Object.fromEntries(shown) };
  const cause = String(headers['x-github-delivery'] || hashOf(body));
  return fire(services, { playbook, trigger, values, cause }).catch((error: unknown) => {
    // The sender is a program, and few look at what it was told.
    if (error instanceof ApiError)
      log.error(
        { playbook: playbook.ref, trigger: triggerId, reason: error.message },
        'A webhook could not start its run.',
      );
    throw error;
  });
}
