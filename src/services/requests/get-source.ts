import { createHash } from 'node:crypto';
import type { Db } from '../../persistence/database.js';
import { loadSource } from '../../persistence/runs/load-run.js';
import { WITHOUT_STEPS, type PinnedPage, type PinnedPlaybook, type RunSource } from '../../protocol/api.js';
import type { RunGuide } from '../../protocol/console.js';
import { LISTING } from '../../protocol/side-folder.js';
import type { PlaybookSource } from '../../spec/playbook.js';
import { getRun } from './find-runs.js';
import type { RequestServices } from './services.js';

/** The playbook that a run was started with, whatever has become of its file. */
export async function getSource(db: Db, runId: string): Promise<RunSource> {
  const { playbook, playbook_version: version } = await getRun(db, runId, WITHOUT_STEPS.steps_cursor);
  const source = await loadSource(db, version);
  const called = Object.entries(source.playbooks ?? {}).map(([ref, each]) => describe(ref, each));
  return { ...describe(playbook, source), version, called, page: pageOf(source) };
}

export async function getGuide({ db, playbooks }: RequestServices, runId: string): Promise<RunGuide> {
  const { playbook_version: version } = await getRun(db, runId, WITHOUT_STEPS.steps_cursor);
  const { guide, source } = await playbooks.get(version);
  return { guide: source.page ? null : (guide ?? null) };
}

function pageOf({ text, page }: PlaybookSource): PinnedPage | null {
  if (page === undefined) return null;
  const steps = page.steps.map(({ id, kind, lines: [first_line, last_line] }) => ({
    step_id: id,
    is_block: kind !== 'text',
    first_line,
    last_line,
  }));
  return { body: text.slice(page.bodyAt), steps };
}

/** A side file is often a config with a key in it, and any viewer may ask, so only its hash is given. */
function describe(playbook: string, { file, text, files = {} }: PlaybookSource): PinnedPlaybook {
  const stored = Object.entries(files).filter(([path]) => !path.endsWith(LISTING));
  const side_files = stored.map(([path, base64]) => {
    const content = Buffer.from(base64, 'base64');
    return { path, bytes: content.length, sha256: createHash('sha256').update(content).digest('hex') };
  });
  return { playbook, file, text, side_files };
}
