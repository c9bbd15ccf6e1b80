/** JSON whose shape only the pipeline's author knows. Any stricter type would need a cast at each use. */
// oxlint-disable-next-line typescript/no-explicit-any
type Values = Readonly<Record<string, any>>;

/**
 * What each stage of a pipeline is given.
 *
 * @example
 * const ping = ({ inputs, signal }: StageContext) => fetch(inputs.url, { signal }).then(({ ok }) => ok);
 */
export interface StageContext {
  /** The step's `with:` block. */
  readonly inputs: Values;
  /** What the earlier stages returned, by their names. */
  readonly outputs: Values;
  /** Aborted on cancel and on timeout. The stage then has ten seconds to stop. */
  readonly signal: AbortSignal;
  /** Streams a line of output. Wait for it when there are many: it is slow while the log is behind. */
  log(line: string): Promise<void>;
}

/**
 * The default export of `pipelines/NAME.js`.
 *
 * @example
 * export default { stages: { count: ({ inputs }) => inputs.hosts.length } } satisfies Pipeline;
 */
export interface Pipeline {
  /** They run in the order written. Each returns or resolves to JSON, or to nothing. */
  readonly stages: Readonly<Record<string, (context: StageContext) => unknown>>;
}

/**
 * Gives a pipeline its types, and returns it unchanged. The step's result holds what each stage returned, by name.
 *
 * @example
 * export default definePipeline({
 *   stages: {
 *     async servers({ inputs, signal }) {
 *       const response = await fetch(`${inputs.api}/servers`, { signal });
 *       return response.json();
 *     },
 *     async audit({ outputs, log }) {
 *       await log(`Checking ${outputs.servers.length} servers`);
 *       return { idle: outputs.servers.filter((server) => server.load === 0) };
 *     },
 *   },
 * });
 */
export function definePipeline(pipeline: Pipeline): Pipeline {
  return pipeline;
}
