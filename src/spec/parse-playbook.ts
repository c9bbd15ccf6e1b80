import { createHash } from 'node:crypto';
import type { Diagnostic } from '../protocol/api.js';
import type { JsonObject } from '../protocol/json.js';
import { LIMITS } from '../protocol/limits.js';
import type { StepTypes } from '../protocol/step-type.js';
import { Faults } from './diagnostics.js';
import { isMarkdown, splitFrontMatter } from './front-matter.js';
import type { Hosts } from '../protocol/host.js';
import { nearMatch, suggest } from './near-match.js';
import { permissionKeys, playbookKeys, RESERVED_KEYS, runtimeKeys } from './playbook-keys.js';
import type { Playbook, PlaybookSource, Procedure } from './playbook.js';
import { readProcedure } from './readers/procedure.js';
import { canonicalKind, canonicalRef, KINDS } from './reference.js';
import { cleanText, tooLarge } from './text-file.js';
import { valueOf } from './yaml/node-value.js';
import { readYaml } from './yaml/read-yaml.js';
import { Section } from './yaml/section.js';
import { childOf, textAt } from './yaml/tree.js';

export interface ParseOptions {
  readonly stepTypes: StepTypes;
  /** The inventory to check aliases and groups against. Absent, they are not checked. */
  readonly hosts?: Hosts | undefined;
}

export interface ParseResult {
  /** Undefined if any diagnostic is an error. */
  readonly playbook: Playbook | undefined;
  /** Every error and warning, in the order of the file. */
  readonly diagnostics: readonly Diagnostic[];
}

/** The reference that a file gives itself, valid or not, and where. */
export interface Claim {
  readonly ref: string;
  readonly line: number;
  readonly column: number;
}

/**
 * Checks a playbook, and reports all that is wrong with it in one pass. A `file` that ends in `.md` is Markdown.
 *
 * @example
 * const { playbook, diagnostics } = parsePlaybook({ file: 'deploy.yaml', text }, { stepTypes });
 */
export function parsePlaybook(source: PlaybookSource, options: ParseOptions): ParseResult {
  const { playbook, diagnostics } = examinePlaybook(source, options);
  return { playbook, diagnostics };
}

export function examinePlaybook(
  source: PlaybookSource,
  options: ParseOptions,
): ParseResult & { claim?: Claim | undefined } {
  if (Buffer.byteLength(source.text) > LIMITS.playbookBytes) {
    return { playbook: undefined, diagnostics: [tooLarge(source.file)] };
  }
  const text = cleanText(source.text);
  const faults = new Faults(source.file, text);
  let claim: Claim | undefined;
  const playbook = faults.during((): Playbook | undefined => {
    const parts = isMarkdown(source.file) ? splitFrontMatter(text) : { yaml: text, body: '' };
    if (parts?.body === undefined) {
      const message = parts
        ? 'the front matter is never closed.'
        : 'this Markdown has no front matter, so it is not a playbook.';
      faults.error(
        0,
        message,
        'Start the file with a `---` line, then the playbook, then another `---` line.',
      );
      return undefined;
    }
    const { root, isSound } = readYaml(parts.yaml, faults);
    const ref = canonicalRef(`${textAt(root, 'kind')}:${textAt(root, 'id') ?? ''}`);
    if (ref !== undefined) claim = { ref, ...faults.placeOf(childOf(root, 'id')?.at ?? 0) };
    if (isSound && root === undefined)
      faults.error(0, 'the playbook is empty.', 'Start with `kind:` and `id:`.');
    const section = isSound ? Section.open(root, 'the playbook', faults) : undefined;
    if (section === undefined) return undefined;
    const version = createHash('sha256').update(text).digest('hex');
    return { ...readPlaybook(section, parts.body, options), version, source: { file: source.file, text } };
  });
  return { playbook: faults.hasErrors ? undefined : playbook, diagnostics: faults.diagnostics, claim };
}

function readPlaybook(
  section: Section,
  body: string,
  options: ParseOptions,
): Omit<Playbook, 'version' | 'source'> {
  const kind = readKind(section);
  const id = section.read(playbookKeys, 'id') ?? '';
  section.read(playbookKeys, 'triggers');
  const permissions = section.section('permissions');
  permissions?.refuseOtherKeys(Object.keys(permissionKeys.shape));
  const guides = [section.read(playbookKeys, 'guide'), body.replace(/^\s*\n/, '').trimEnd()].filter(Boolean);
  return {
    kind,
    id,
    ref: `${kind}:${id}`,
    title: section.read(playbookKeys, 'title') ?? id,
    guide: guides.length > 0 ? guides.join('\n\n') : undefined,
    metadata: readMetadata(section),
    runGroups: permissions?.read(permissionKeys, 'run') ?? [],
    runtime: readRuntime(section, options),
  };
}

function readKind(section: Section): string {
  const written = textAt(section.map, 'kind');
  if (written === undefined) return section.read(playbookKeys, 'kind') ?? '';
  const kind = canonicalKind(written);
  if (kind === undefined) {
    section.faults.error(
      section.at('kind'),
      `there is no kind \`${written}\`.`,
      suggest(written, KINDS, 'kinds'),
    );
  }
  return kind ?? '';
}

function readRuntime(section: Section, { stepTypes, hosts }: ParseOptions): Procedure | undefined {
  const allowsLocal = section.read(playbookKeys, 'allow_local');
  const runtime = section.section('runtime');
  const local: Section[] = [];
  const procedure =
    runtime && readProcedure(runtime, { stepTypes, hosts, onLocalProcess: (step) => local.push(step) });
  const [first] = local;
  const isReported = allowsLocal === undefined && section.node('allow_local') !== undefined;
  if (first !== undefined && !allowsLocal && !isReported) {
    const others = local.length > 1 ? ` It is the first of ${local.length} such steps.` : '';
    section.faults.error(
      first.at('target'),
      `${first.subject} starts a process on the runtime's own host, which this playbook does not allow.${others}`,
      'If that is meant, put `allow_local: true` at the top level of the playbook.',
    );
  }
  return procedure;
}

const TOP_KEYS = Object.keys(playbookKeys.shape);
const RUNTIME_KEYS: readonly string[] = [...Object.keys(runtimeKeys.shape), ...RESERVED_KEYS.runtime];

function readMetadata({ map, faults }: Section): JsonObject {
  const others = [...map.entries].filter(([key]) => !TOP_KEYS.includes(key));
  for (const [key, { keyAt }] of others) {
    const match = nearMatch(key, TOP_KEYS);
    if (match !== undefined) {
      const fix = `Did you mean \`${match}\`? If it is metadata, give it a name less like that.`;
      faults.error(keyAt, `the playbook has an unknown key \`${key}\`.`, fix);
    } else if (RUNTIME_KEYS.includes(key)) {
      faults.warning(
        keyAt,
        `at the top level, \`${key}\` is only metadata.`,
        'To have it take effect, indent it under `runtime:`.',
      );
    }
  }
  return Object.fromEntries(others.map(([key, { node }]) => [key, valueOf(node)]));
}
