import type { Alert } from '../../actors/triggers/receive-alerts.js';
import { API_PREFIX } from '../../protocol/api.js';
import { payloadOf, readBytes } from '../read-body.js';
import { alertsBody } from '../request-schemas.js';
import { alertReceipt, startedRun } from '../response-schemas.js';
import { sendEmpty, sendStarted } from '../responses.js';
import { route } from '../route.js';

export const triggerRoutes = [
  route({
    id: 'deliverWebhook',
    method: 'POST',
    path: `${API_PREFIX}/hooks/:ref/:id`,
    summary: 'Deliver a webhook, signed in `X-Hub-Signature-256`',
    access: 'open',
    replies: {
      201: { description: 'Started', schema: startedRun },
      200: { description: 'The run that this delivery started before', schema: startedRun },
      204: { description: "A ping, or the trigger's `when` is false" },
    },
    async handle({ ctx, core, params }) {
      const body = await readBytes(ctx);
      const delivery = { ref: params.ref, triggerId: params.id, headers: ctx.headers, body };
      const run = await core.receiveHook({ ...delivery, readPayload: () => payloadOf(body) });
      return run ? sendStarted(ctx, run) : sendEmpty(ctx, 204);
    },
  }),
  route({
    id: 'deliverAlerts',
    method: 'POST',
    path: `${API_PREFIX}/alerts`,
    summary: "Take Alertmanager's webhook",
    body: alertsBody,
    replies: { 200: { description: 'What each firing alert did', schema: alertReceipt } },
    handle: ({ core, actor, body }) => core.receiveAlerts(actor, body.alerts as Alert[]),
  }),
];
