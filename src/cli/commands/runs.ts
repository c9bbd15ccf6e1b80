import { periodInLocalZone } from '../../client/local-zone.js';
import type { Refusal, RunQuery, RunSummary } from '../../protocol/api.js';
import { serverApi } from '../connection.js';
import { plainLine, plainText } from '../display/safe-text.js';
import { screen } from '../display/screen.js';
import { noteNextPage, table } from '../display/table.js';
import { elapsed, indented, localTime, runStateText } from '../display/wording.js';
import { EXIT } from '../exit-codes.js';
import type { JsonOptions } from '../program.js';
import type { RunLists } from '../run-lists.js';

const SHORT_ID_LENGTH = 8;
const DAY_MS = 86_400_000;

type Options = JsonOptions & RunQuery & { readonly refused?: boolean };

export default function runs(options: Options): Promise<number> {
  const { status, playbook, kind, actor, trigger, search, limit, cursor } = options;
  const filters = { status, playbook, kind, actor, trigger, search, ...periodInLocalZone(options), cursor };
  return withRunLists(async (api) => {
    if (options.refused) return printRefusals(api, options);
    const page = await api.listRuns({ ...filters, limit });
    const isLatest = !Object.values(filters).some(Boolean);
    if (options.json) {
      screen.printJson(page);
    } else if (page.runs.length === 0) {
      screen.note(isLatest ? 'There are no runs yet.' : 'No run matches.');
    } else {
      // Short ids are looked up among recent runs first, so a filtered list, which may be older, shows whole ids.
      const idLength = screen.isTerminal && isLatest ? SHORT_ID_LENGTH : undefined;
      const rows = page.runs.map((run) => rowOf(run, idLength));
      screen.print(table(['RUN', 'PLAYBOOK', 'STATE', 'STARTED', 'TIME', 'BY'], rows));
      noteNextPage(page);
    }
    if (!options.json && !cursor) await noteRecentRefusal(api, playbook);
    return EXIT.completed;
  });
}

async function withRunLists(work: (api: RunLists) => Promise<number>): Promise<number> {
  const server = await serverApi();
  return server ? work(server) : (await import('../run-lists.js')).withLocalRunLists(work);
}

async function printRefusals(api: RunLists, { playbook, limit, cursor, json }: Options): Promise<number> {
  const page = await api.listRefusals({ playbook, limit, cursor });
  if (json) screen.printJson(page);
  else if (page.refusals.length === 0) screen.note('No start by a trigger has been refused.');
  else screen.print(page.refusals.map(refusalText).join('\n\n'));
  if (!json) noteNextPage(page);
  return EXIT.completed;
}

function refusalText({ playbook, trigger, error, refused_at }: Refusal): string {
  const heading = `${localTime(refused_at)}  ${playbook}  trigger:${trigger.id}  ${trigger.cause}  ${error.code}`;
  return `${plainLine(heading)}\n${indented(plainText(error.message))}`;
}

/** Someone who looks here for last night's run should learn why there is none. */
async function noteRecentRefusal(api: RunLists, playbook: string | undefined): Promise<void> {
  // The runs have been listed, so a server that cannot answer this is no reason to fail.
  const page = await api.listRefusals({ playbook, limit: 1 }).catch(() => undefined);
  const latest = page?.refusals[0];
  if (!latest || Date.now() - Date.parse(latest.refused_at) > DAY_MS) return;
  screen.note(
    `A trigger could not start ${plainLine(latest.playbook)} at ${localTime(latest.refused_at)}. \`playbook runs --refused\` says why.`,
  );
}

function rowOf(run: RunSummary, idLength: number | undefined): string[] {
  return [
    run.run_id.slice(0, idLength),
    plainLine(run.playbook),
    runStateText(run),
    run.start_at ? (run.started_at ? localTime(run.started_at) : '-') : localTime(run.created_at),
    run.started_at ? elapsed(run.started_at, run.finished_at) : '-',
    plainLine(run.actor),
  ];
}
