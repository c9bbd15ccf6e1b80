import { hostsToChooseFrom, withInputChoices } from '../../inventory/hosts-for-run.js';
import type { Actor } from '../../protocol/actor.js';
import type { PlaybookApi } from '../../protocol/api.js';
import { describeWithHosts } from '../../spec/describe-playbook.js';
import type { Playbook } from '../../spec/playbook.js';
import { signatureField, withSignatures } from '../../spec/signing/signature-gate.js';
import { exportLog } from '../export/export-log.js';
import { exportRun } from '../export/export-run.js';
import { answerPrompt } from './answer-prompt.js';
import { listArtifacts, readArtifact, uploadArtifact } from './artifacts.js';
import { cancelRun } from './cancel-run.js';
import { getRun, withHolderMasked, withTurnIfLargeRun } from './find-runs.js';
import { getConsequences } from './get-consequences.js';
import { getPlaybookStats } from './get-playbook-stats.js';
import { getSource } from './get-source.js';
import { listRefusals, listRuns } from './list-runs.js';
import { listTriggers } from './list-triggers.js';
import { pauseRun } from './pause-run.js';
import { pauseTrigger, resumeTrigger } from './pause-trigger.js';
import { planRerun, resolveRerun } from './rerun.js';
import type { ReaderServices } from './services.js';
import { startRun } from './start-run.js';

/** The API in process. HTTP, the command line and the library all go through it, behind `guard`, so all get the same checks. */
export function apiFor(actor: Actor, services: ReaderServices): PlaybookApi {
  const { db, config, homeOfNewRuns, catalogue, streams, reader } = services;
  const find = (ref: string): Promise<Playbook> => config.refresh().then(() => catalogue.find(ref));
  return {
    startRun: async ({
      playbook,
      inputs,
      version,
      limit,
      inventory_version,
      idempotency_key,
      freeze_reason,
      guided,
      step,
      at,
      traceparent,
    }) =>
      startRun(services, {
        actor,
        home: homeOfNewRuns,
        inputs,
        version,
        limit,
        inventory_version,
        idempotency_key,
        freeze_reason,
        guided,
        step,
        at,
        traceparent,
        playbook: await find(playbook),
      }),
    getRun: async (runId, page) =>
      withHolderMasked(
        reader,
        await withTurnIfLargeRun(db, runId, () => getRun(db, runId, page?.steps_cursor)),
      ),
    exportRun: (runId) => withTurnIfLargeRun(db, runId, () => exportRun(db, reader, runId)),
    exportLog: (runId) => exportLog(streams, runId),
    getSource: (runId) => getSource(db, runId),
    uploadArtifact: (upload) => uploadArtifact(services, actor, upload),
    listArtifacts: (runId, page) => listArtifacts(db, actor, runId, page?.cursor),
    readArtifact: (runId, name) => readArtifact(services, actor, runId, name),
    listRuns: (query = {}) => listRuns(db, reader, query),
    listRefusals: (query = {}) => listRefusals(db, reader, query),
    async listTriggers({ playbook } = {}) {
      await config.refresh();
      return listTriggers(services, playbook ? [await find(playbook)] : await catalogue.triggered());
    },
    pauseTrigger: async (ref, id, { until } = {}) =>
      pauseTrigger(services, { actor, playbook: await find(ref), id, until }),
    resumeTrigger: async (ref, id) => resumeTrigger(services, { actor, playbook: await find(ref), id }),
    getConsequences: (runId, query = {}) => getConsequences(services, runId, query),
    answer: (runId, request) => answerPrompt(services, actor, runId, request),
    cancel: (runId) => cancelRun(db, actor, runId),
    abandon: (runId) => cancelRun(db, actor, runId, { abandon: true }),
    pause: (runId) => pauseRun(db, actor, runId),
    rerun: (runId, request) =>
      withTurnIfLargeRun(db, runId, async () => {
        const options = await resolveRerun(services, { ...request, actor, runId, named: false });
        return startRun(services, { ...options, home: homeOfNewRuns });
      }),
    planRerun: (runId, request) =>
      withTurnIfLargeRun(db, runId, () => planRerun(services, { ...request, actor, runId, named: false })),
    watch: (runId, options = {}) => streams.watch(runId, options),
    async listPlaybooks() {
      await config.refresh();
      const { playbooks, invalid } = await catalogue.list();
      return {
        playbooks: await withSignatures(await withInputChoices(services, playbooks), services.project),
        invalid: [...config.invalid, ...invalid],
      };
    },
    getPlaybookStats: (ref, query = {}) => getPlaybookStats(db, reader, ref, query),
    async getPlaybook(ref) {
      const playbook = await find(ref);
      const detail = describeWithHosts(playbook, await hostsToChooseFrom(services, playbook));
      return { ...detail, ...(await signatureField(playbook, services.project)) };
    },
  };
}
