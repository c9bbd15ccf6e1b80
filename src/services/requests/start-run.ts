import { randomUUID } from 'node:crypto';
import { EnvironmentSecrets } from '../../actors/environment/environment-secrets.js';
import { pinEnvironment } from '../../actors/environment/pinned-environment.js';
import { inventoryOf } from '../../actors/pinned-inventory.js';
import { concealInputs, sealedKept } from '../../actors/secrets/conceal.js';
import { openInputs } from '../../actors/secrets/open-sealed.js';
import { missingSecrets, requireVaultKey } from '../../actors/secrets/require-secrets.js';
import { sealedFetched } from '../../actors/secrets/run-secrets.js';
import { hostsForRun } from '../../inventory/hosts-for-run.js';
import type { KeptStep } from '../../machines/rerun/kept-steps.js';
import type { Holding } from '../../persistence/artifacts/run-artifacts.js';
import {
  createRunUnlessRepeat,
  findRepeated,
  type CreatedRun,
  type Idempotency,
  type NewRootRun,
} from '../../persistence/runs/create-run.js';
import type { FreezeOverride } from '../../persistence/runs/freezes.js';
import type { SealedEntry } from '../../persistence/runs/insert-run.js';
import { hasSource } from '../../persistence/runs/load-run.js';
import type { Store } from '../../persistence/store.js';
import type { RunSecret } from '../../persistence/vault/slots.js';
import type { Home } from '../../persistence/workers/placement.js';
import type { Actor } from '../../protocol/actor.js';
import { API_PREFIX, type Firing, type StartedRun, type StartRunRequest } from '../../protocol/api.js';
import { artifactsIn, withoutArtifactIds } from '../../protocol/artifact.js';
import { ApiError } from '../../protocol/errors.js';
import type { Hosts } from '../../protocol/host.js';
import type { JsonObject } from '../../protocol/json.js';
import { fingerprint, keyedFingerprint } from '../../security/fingerprint.js';
import { requireMayOperate } from '../../security/permissions.js';
import { Redactor } from '../../security/redactor.js';
import { freezesOfStart } from '../../spec/freeze-windows.js';
import { parseFutureTime } from '../../spec/written-time.js';
import { inventoryVersion } from '../../spec/hosts/used-part.js';
import { resolveInputs } from '../../spec/inputs.js';
import { localExecutionRefusal } from '../../spec/local-gate.js';
import { withSubplaybooks, type Playbook, type Procedure } from '../../spec/playbook.js';
import { mergeReaderships, readershipOf, type Readership } from '../../spec/readership.js';
import { takesFiles } from '../../spec/short-forms.js';
import { requireSignatures, versionsCoveredBy } from '../../spec/signing/signature-gate.js';
import { readTraceparent } from '../../telemetry/spans.js';
import { holdingsFor } from './artifacts.js';
import { overrideOf } from './freezes.js';
import type { RequestServices } from './services.js';

const HOW_TO_OVERRIDE =
  'Start it with that reason: in the start form, as --freeze-reason on the command line, or as `freeze_reason` in the API.';

export interface StartOptions extends Omit<StartRunRequest, 'playbook'> {
  readonly actor: Actor;
  readonly playbook: Playbook;
  /** Without a home, any server may execute the run. */
  readonly home?: Home | undefined;
  /** Set by `startHere`, whose worker is already attached to this id. */
  readonly id?: string;
  /** Set by `playbook run`. The playbook then passes the local-execution gate, and gets the command's environment. */
  readonly named?: boolean;
  readonly trigger?: Firing;
  readonly admit?: NewRootRun['admit'];
  /** Who sent the trigger's alert. */
  readonly sender?: Actor | undefined;
  /** The run's inventory, if the caller has worked it out already. */
  readonly hosts?: Hosts;
  /** `secrets` is set if the earlier run had any. */
  readonly rerun?: {
    readonly of: string;
    /** The earlier run's. Its inputs and results are shown again, so the new run is closed to the same people. */
    readonly readership: Readership;
    /** See `NewRootRun.followsRerun`. */
    readonly follows: string | null | undefined;
    readonly kept: readonly KeptStep[];
    /** The files in the kept results. */
    readonly artifacts: readonly Holding[];
    readonly secrets?: readonly SealedEntry[] | undefined;
  };
}

/** Every way of starting a run comes through here. */
export async function startRun(services: RequestServices, options: StartOptions): Promise<StartedRun> {
  const { actor, playbook, home, named = false, trigger, rerun, version } = options;
  const { project } = services;
  requireMayStart(actor, playbook);
  if (version !== undefined && version !== playbook.version) {
    const earlier = await findStartOfVersion(services, options, version);
    if (earlier) return startedRun(earlier, false);
    throw new ApiError(
      'playbook_changed',
      `${playbook.ref} is not the version that was previewed, so nothing was started. It is now ${playbook.version}. Look at its plan again, and start that version.`,
    );
  }
  const runtime = requireProcedure(playbook);
  const signatures = await requireSignatures(playbook, project);
  const refusal = localExecutionRefusal(playbook, project, { named, signed: versionsCoveredBy(signatures) });
  if (refusal) throw new ApiError('local_execution_refused', refusal);
  let hosts: Hosts;
  let given: JsonObject;
  let startAt: Date | undefined;
  let override: FreezeOverride | undefined;
  try {
    startAt = options.at === undefined ? undefined : parseFutureTime('at', options.at);
    override = overrideOf(freezesOfStart(project.freezeWindows, playbook, startAt?.getTime() ?? Date.now()), {
      actor,
      reason: options.freeze_reason,
      how: HOW_TO_OVERRIDE,
      startAt,
    });
    hosts = options.hosts ?? (await hostsToStartWith(services, options));
    given = resolveInputs(runtime, options.inputs ?? {}, hosts);
  } catch (error) {
    // Since an earlier try of this request succeeded, the time may have passed, a freeze begun or the inventory changed.
    const earlier = await findStartOfVersion(services, options, playbook.version);
    if (earlier) return startedRun(earlier, false);
    throw error;
  }
  const files = runtime.inputs.flatMap(({ name, schema }) =>
    takesFiles(schema) ? artifactsIn(given[name]) : [],
  );
  const taken = await holdingsFor(services.db, actor, files, {
    rootRunId: rerun?.of,
    code: 'invalid_inputs',
  });
  const { redactor, fetched } = await secretsFor(services, playbook);
  for (const { value } of rerun?.secrets ?? []) redactor.addValue((value as RunSecret).value);
  const id = options.id ?? randomUUID();
  const pin = await pinEnvironment(withHosts(services, hosts), id, { playbook, named });
  const environmentSecrets = new EnvironmentSecrets(pin?.secrets ?? [], redactor);
  const { inputs, sealed } = concealInputs(playbook, given, redactor);
  const inherited = rerun?.secrets ? [...rerun.secrets, sealedKept(rerun.kept)] : [];

  const run = await createRunUnlessRepeat(services.db, services.vault, {
    id,
    playbook,
    actor: actor.name,
    initiatorId: (options.sender ?? actor).person?.id,
    readership: rerun ? mergeReaderships(readershipOf(playbook), rerun.readership) : readershipOf(playbook),
    inputs,
    sealed: [
      ...inherited,
      ...environmentSecrets.withSecretsFoundIn(sealed),
      ...(pin?.sealed ?? []),
      ...fetched,
    ],
    environment: pin?.pinned,
    usesSecrets: playbook.secrets.used || inherited.length > 0 || Boolean(pin?.secrets.length),
    inventory: inventoryOf(hosts),
    artifacts: [...taken, ...(rerun?.artifacts ?? [])],
    rerunOf: rerun?.of,
    followsRerun: rerun?.follows,
    freezeOverride: override && { ...override, reason: redactor.redact(override.reason) },
    kept: rerun?.secrets ? undefined : rerun?.kept,
    trigger,
    admit: options.admit,
    startAt,
    isGuided: options.guided,
    pausedBy: options.step ? actor.name : undefined,
    idempotency: idempotencyOf(services, options, { given, shown: inputs, hasSecrets: sealed.length > 0 }),
    home,
    traceparent: readTraceparent(options.traceparent) && options.traceparent,
    isNamed: named,
    signatures,
  });
  return startedRun(run, run.id === id);
}

async function hostsToStartWith(services: RequestServices, options: StartOptions): Promise<Hosts> {
  const { playbook, named, limit, inputs, inventory_version: previewed } = options;
  // A command has only just started, so a reading that it has made is new enough.
  const hosts = await hostsForRun(services, playbook, { reading: named ? 'recent' : 'fresh', limit, inputs });
  if (previewed === undefined || previewed === inventoryVersion(hosts)) return hosts;
  throw new ApiError(
    'inventory_changed',
    'The hosts or variables are not those that were previewed, so nothing was started. Look at the plan again.',
  );
}

/** The services as the checks of a run's environment need them. */
export function withHosts(services: RequestServices, hosts: Hosts): RequestServices {
  return { ...services, project: { ...services.project, hosts } };
}

/** Starts a run whose home is this project on this host, with this process as its worker. */
export async function startHere(
  services: RequestServices,
  background: { notify(): Promise<void> },
  options: StartOptions,
): Promise<StartedRun> {
  const { home, playbooks, workers } = services;
  const id = randomUUID();
  playbooks.remember(options.playbook);
  await background.notify();
  // Attached before the run exists, so that a server of this project never sees it unclaimed.
  await workers.start(id);
  const run = await startRun(services, { ...options, home, id }).catch(async (error: unknown) => {
    await workers.detach(id);
    throw error;
  });
  if (!run.created) await Promise.all([workers.detach(id), workers.attach(run.run_id)]);
  return run;
}

export function requireMayStart(actor: Actor, playbook: Playbook): void {
  const runGroups = withSubplaybooks(playbook).map((each) => each.runGroups);
  requireMayOperate(actor, runGroups);
}

export function requireProcedure({ ref, runtime }: Playbook): Procedure {
  if (runtime) return runtime;
  throw new ApiError('not_runnable', `${ref} is a guide: it has no runtime section, so it cannot be run.`);
}

export function startedRun({ id, state, startAt }: CreatedRun, created: boolean): StartedRun {
  const later = startAt && { start_at: startAt.toISOString() };
  return { run_id: id, state, events_url: `${API_PREFIX}/playbook-runs/${id}/events`, ...later, created };
}

/**
 * A stored hash of a password could be brute-forced, and one keyed by the vault would stop matching after a key
 * rotation. So the stored hash covers only the masked inputs. The real inputs are compared with those that the earlier
 * run sealed, through a hash whose key never leaves this process.
 */
function idempotencyOf(
  { vault }: Store,
  options: StartOptions,
  { given, shown, hasSecrets }: { given: JsonObject; shown: JsonObject; hasSecrets: boolean },
): Idempotency | undefined {
  const { actor, playbook, trigger, limit, at, idempotency_key: key } = options;
  if (trigger) return { hash: firingHashOf(options, trigger.cause), isPermanent: true };
  if (key === undefined) return undefined;
  const procedure = requireProcedure(playbook);
  // A command that is repeated uploads its files again, so they are compared by name and content.
  const compared = procedure.inputs.map(({ name, sensitive }) =>
    sensitive ? null : [name, withoutArtifactIds(shown[name] ?? null)],
  );
  const choose: Idempotency['choose'] = async (db, runs) => {
    const wanted = keyedFingerprint(withoutArtifactIds(given));
    const earlier = await openInputs({ db, vault }, procedure, runs);
    return runs[earlier.findIndex((inputs) => keyedFingerprint(withoutArtifactIds(inputs)) === wanted)];
  };
  const hash = fingerprint([
    // A person's keys outlast a change of name, and do not pass to the next who has the name.
    actor.person ? { person: actor.person.id } : actor.name,
    playbook.ref,
    [compared, key, ...(limit === undefined ? [] : [limit]), ...(at === undefined ? [] : [{ at }])],
  ]);
  return { hash, isPermanent: false, choose: hasSecrets ? choose : undefined };
}

/** A repeated alert is the same alert, even if its annotations, and so the inputs, have changed. */
export function firingHashOf(
  { actor, playbook, home }: Pick<StartOptions, 'actor' | 'playbook' | 'home'>,
  cause: string,
): string {
  return fingerprint([actor.name, playbook.ref, [cause, home?.dir ?? null]]);
}

/**
 * Finds the run that an earlier try of this request started, before the playbook was edited. A caller that lost the
 * first response must get that run, or "nothing was started" would make it start a second. The edit may have changed
 * the inputs or their defaults, so the request is resolved against the version that it names.
 */
async function findStartOfVersion(
  services: RequestServices,
  options: StartOptions,
  version: string,
): Promise<CreatedRun | undefined> {
  const { db, playbooks } = services;
  if (options.idempotency_key === undefined || !(await hasSource(db, version))) return undefined;
  const playbook = await playbooks.get(version);
  if (playbook.ref !== options.playbook.ref || !playbook.runtime) return undefined;
  // The values are not checked, since they may have fitted the inventory as it was. One that never did matches no run.
  const defaults = new Map(playbook.runtime.inputs.map((input) => [input.name, input.default]));
  const given = { ...Object.fromEntries(defaults), ...options.inputs } as JsonObject;
  if (Object.entries(given).some(([name, value]) => value === undefined || !defaults.has(name)))
    return undefined;
  const { inputs, sealed } = concealInputs(playbook, given, (await secretsFor(services, playbook)).redactor);
  const idempotency = idempotencyOf(
    services,
    { ...options, playbook },
    { given, shown: inputs, hasSecrets: sealed.length > 0 },
  );
  return idempotency && findRepeated(db, idempotency);
}

/**
 * A redactor for the playbook's secrets, and what the run is to keep of those from `secrets.command`. Throws if a required
 * secret is missing, so the run does not fail later.
 */
async function secretsFor(
  store: RequestServices,
  { secrets }: Playbook,
): Promise<{ redactor: Redactor; fetched: SealedEntry[] }> {
  const redactor = new Redactor();
  if (!secrets.used) return { redactor, fetched: [] };
  await requireVaultKey(store);
  const { found, fetched } = await store.vault.readAndFetchSecrets(store.db, [
    ...secrets.required,
    ...secrets.optional,
  ]);
  const missing = secrets.required.filter((name) => !found.has(name));
  if (missing.length > 0)
    throw new ApiError('missing_secrets', missingSecrets(missing, store.project.secretCommand !== undefined));
  for (const value of found.values()) redactor.add(value);
  return { redactor, fetched: sealedFetched(fetched) };
}
