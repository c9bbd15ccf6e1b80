import { figureDuration, rateText, WHAT_COUNTS } from '../../client/figures.js';
import { localZone } from '../../client/local-zone.js';
import type { RunFigures } from '../../protocol/stats.js';
import { withConnection } from '../connection.js';
import { plainLine } from '../display/safe-text.js';
import { screen } from '../display/screen.js';
import { table } from '../display/table.js';
import { counted } from '../display/wording.js';
import { EXIT } from '../exit-codes.js';
import type { JsonOptions } from '../program.js';

const HEADING = ['DAY', 'COMPLETED', 'FAILED', 'CANCELLED', 'SUCCESS', 'MEDIAN', 'P95'];

export default function stats(
  ref: string,
  options: JsonOptions & { readonly days: number },
): Promise<number> {
  return withConnection(options, async ({ api }) => {
    const found = await api.getPlaybookStats(ref, { days: options.days, timezone: localZone() });
    const days = found.days.filter(({ completed, failed, cancelled }) => completed + failed + cancelled > 0);
    if (options.json) {
      screen.printJson(found);
    } else if (days.length === 0) {
      const { runs } = await api.listRuns({ playbook: ref, limit: 1 });
      screen.note(
        runs.length > 0
          ? `No run of ${plainLine(ref)} has ended in the last ${counted(options.days, 'day')}.`
          : `There is no run of ${plainLine(ref)}. To check its spelling: playbook list`,
      );
    } else {
      const total = rowOf(counted(options.days, 'day'), found.total);
      screen.print(table(HEADING, [...days.map((day) => rowOf(day.date, day)), total]));
      screen.note(`Days are in ${plainLine(found.timezone)}. ${WHAT_COUNTS}`);
    }
    return EXIT.completed;
  });
}

function rowOf(label: string, figures: RunFigures): string[] {
  const { completed, failed, cancelled, success_rate, median_ms, p95_ms } = figures;
  const counts = [completed, failed, cancelled].map(String);
  return [label, ...counts, rateText(success_rate), figureDuration(median_ms), figureDuration(p95_ms)];
}
