import type { AdminApi } from '../protocol/admin-api.js';
import type { PlaybookApi, RerunRequest, StartedRun, StartRunRequest } from '../protocol/api.js';
import { ARTIFACT_HEADERS } from '../protocol/artifact.js';
import { ApiError } from '../protocol/errors.js';
import type { PersonalTokenApi } from '../protocol/sign-in.js';
import { type ClientOptions, Transport } from './transport.js';
import { watchEvents } from './watch.js';

/**
 * The HTTP API, for Node and for browsers. Every refusal and failure is an `ApiError`.
 *
 * @example
 * const api = createClient({ url: 'http://127.0.0.1:8080', token });
 * const { run_id } = await api.startRun({ playbook: 'service_runbook:host-health' });
 * for await (const event of api.watch(run_id)) if (event.event === 'stdout') console.log(event.line);
 */
export function createClient(options: ClientOptions): PlaybookApi & AdminApi & PersonalTokenApi {
  const transport = new Transport(options);
  async function start(
    path: string,
    { traceparent, ...request }: StartRunRequest | RerunRequest,
  ): Promise<StartedRun> {
    const response = await transport.change('POST', path, request, traceparent ? { traceparent } : {});
    const run = await transport.read<Omit<StartedRun, 'created'>>(response);
    return { ...run, created: response.status === 201 };
  }
  /** With no body to check, only the exact status tells the API's answer from some other server's. */
  async function sendExpecting(status: number, ...request: Parameters<Transport['change']>): Promise<void> {
    const response = await transport.change(...request);
    if (response.status !== status) throw transport.unexpected(response);
  }

  return {
    startRun: (request) => start('/playbook-runs', request),
    rerun: (runId, request = {}) => start(`${runPath(runId)}/rerun`, request),
    planRerun: (runId, request) => transport.get(`${runPath(runId)}/rerun-plan`, request),
    getRun: (runId, page) => transport.get(runPath(runId), page),
    exportRun: (runId) => transport.getText(`${runPath(runId)}/export`, 'text/markdown'),
    async exportLog(runId) {
      const response = await transport.send(`${runPath(runId)}/log`, {});
      if (!response.body || !response.headers.get('Content-Type')?.startsWith('text/plain'))
        throw transport.unexpected(response);
      return response.body;
    },
    getSource: (runId) => transport.get(`${runPath(runId)}/source`),
    uploadArtifact: async ({ name, ...upload }) =>
      transport.read(await transport.upload(`/artifacts?${new URLSearchParams({ name })}`, upload)),
    listArtifacts: (runId, page) => transport.get(`${runPath(runId)}/artifacts`, page),
    async readArtifact(runId, named) {
      const response = await transport.send(`${runPath(runId)}/artifacts/${segment(named)}`, {});
      const header = (key: keyof typeof ARTIFACT_HEADERS): string =>
        decodeURIComponent(response.headers.get(ARTIFACT_HEADERS[key]) ?? '');
      if (!response.body || header('sha256') === '') throw transport.unexpected(response);
      const file = { artifact: header('artifact'), name: header('name'), size: Number(header('size')) };
      return { ...file, sha256: header('sha256'), content: response.body.pipeThrough(ofLength(file)) };
    },
    listRuns: (query) => transport.get('/playbook-runs', query),
    listRefusals: (query) => transport.get('/trigger-refusals', query),
    listTriggers: (query) => transport.get('/triggers', query),
    pauseTrigger: async (ref, id, request = {}) =>
      transport.read(await transport.change('POST', `${triggerPath(ref, id)}/pause`, request)),
    resumeTrigger: async (ref, id) =>
      transport.read(await transport.change('POST', `${triggerPath(ref, id)}/resume`)),
    getConsequences: (runId, query) => transport.get(`${runPath(runId)}/consequences`, query),
    answer: (runId, request) => sendExpecting(204, 'POST', `${runPath(runId)}/input`, request),
    cancel: (runId) => sendExpecting(202, 'POST', `${runPath(runId)}/cancel`),
    abandon: (runId) => sendExpecting(202, 'POST', `${runPath(runId)}/abandon`),
    pause: (runId) => sendExpecting(202, 'POST', `${runPath(runId)}/pause`),
    watch: (runId, watch = {}) => watchEvents(transport, `${runPath(runId)}/events`, watch),
    listPlaybooks: () => transport.get('/playbooks'),
    getPlaybook: (ref) => transport.get(`/playbooks/${segment(ref)}`),
    getPlaybookStats: (ref, query) => transport.get(`/playbooks/${segment(ref)}/stats`, query),
    createToken: async (request) => transport.read(await transport.change('POST', '/tokens', request)),
    listTokens: () => transport.get('/tokens'),
    revokeTokens: async (name) =>
      transport.read(await transport.change('DELETE', `/tokens/${segment(name)}`)),
    createPersonalToken: async (request) =>
      transport.read(await transport.change('POST', '/personal-tokens', request)),
    listPersonalTokens: () => transport.get('/personal-tokens'),
    revokePersonalToken: async (id) =>
      transport.read(await transport.change('DELETE', `/personal-tokens/${segment(id)}`)),
    setSecret: async (name, value) =>
      transport.read(await transport.change('PUT', `/secrets/${segment(name)}`, { value })),
    listSecrets: () => transport.get('/secrets'),
    removeSecret: (name) => sendExpecting(204, 'DELETE', `/secrets/${segment(name)}`),
    readAudit: (page) => transport.get('/audit', page),
    listAudit: (query) => transport.get('/audit/entries', query),
  };
}

/** A proxy that compresses a download drops its length, and may then end a cut one as if it were whole. */
function ofLength({ name, size }: { name: string; size: number }): TransformStream<Uint8Array, Uint8Array> {
  let received = 0;
  return new TransformStream({
    transform(chunk, output) {
      received += chunk.length;
      output.enqueue(chunk);
    },
    flush() {
      if (received !== size)
        throw new ApiError('unavailable', `Only ${received} of the ${size} bytes of ${name} came.`);
    },
  });
}

function triggerPath(ref: string, id: string): string {
  return `/triggers/${segment(ref)}/${segment(id)}`;
}

function runPath(runId: string): string {
  return `/playbook-runs/${segment(runId)}`;
}

/** URLs resolve an empty or all-dots segment to another route, even when it is escaped. Quoted, it is only not found. */
function segment(name: string): string {
  return encodeURIComponent(/^\.*$/.test(name) ? `"${name}"` : name);
}
