/** Judges timed requests against a budget. It takes `measurements`, a list of `{ url, samples }`, and `budget_ms`. */
export default {
  stages: {
    statistics({ inputs }) {
      return inputs.measurements.map(({ url, samples }) => {
        // A quick failure must not make a URL look fast.
        const times = samples
          .filter(({ status }) => status >= 200 && status < 400)
          .map(({ seconds }) => Math.round(seconds * 1000))
          .toSorted((a, b) => a - b);
        const failed = samples.length - times.length;
        return { url, failed, p50_ms: percentile(times, 50), p95_ms: percentile(times, 95) };
      });
    },

    async breaches({ inputs, outputs, log }) {
      const over = outputs.statistics.filter((row) => row.failed > 0 || row.p95_ms > inputs.budget_ms);
      await log(`${over.length} of ${outputs.statistics.length} URLs failed or were too slow.`);
      return over.map(({ url }) => url);
    },
  },
};

/** By nearest rank, so it is always a time that was measured. */
function percentile(sorted, percent) {
  return sorted[Math.ceil((sorted.length * percent) / 100) - 1] ?? null;
}
