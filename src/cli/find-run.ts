import type { PlaybookApi } from '../protocol/api.js';
import { LIMITS } from '../protocol/limits.js';
import { UsageError } from './exit-codes.js';

const ID_LENGTH = 36;
/** Fewer characters would let a slip of the finger name some other run. */
const SHORTEST_PART = 4;

/** The id that the user means by a whole id, or by the start or end of a recent one. */
export async function findRunId(api: PlaybookApi, typed: string): Promise<string> {
  const part = typed.trim().toLowerCase();
  if (part.length >= ID_LENGTH) return part;
  if (part.length < SHORTEST_PART) {
    throw new UsageError(
      `Give at least ${SHORTEST_PART} characters of the run's id. \`playbook runs\` lists them.`,
    );
  }
  const { runs } = await api.listRuns({ limit: LIMITS.runsPerPage });
  const [id, ...others] = runs
    .map((run) => run.run_id)
    .filter((id) => id.startsWith(part) || id.endsWith(part));
  if (id === undefined) {
    throw new UsageError(
      `None of the latest ${LIMITS.runsPerPage} runs has an id that starts or ends with "${typed}". ` +
        'Give the whole id; `playbook runs` lists them.',
    );
  }
  if (others.length > 0)
    throw new UsageError(`"${typed}" could be ${[id, ...others].join(' or ')}. Give more of it.`);
  return id;
}
