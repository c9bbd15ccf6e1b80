import { createContext } from 'svelte';
import type { RunGuard } from './run-guard';

/** What the parts of a run's panel can ask of it. */
export interface RunContext {
  /** Other runs have pages to link to, as they do in the console. */
  readonly linksRuns: boolean;
  /** For a part that has a client of its own. */
  readonly guard: RunGuard;
  /** The ids of the steps whose failures `on_error` tolerated. The server tells them once the run holds a failure or has ended. */
  toleratedSteps(): ReadonlySet<string> | undefined;
  /** Selects a step, and brings its record and output into view. */
  showStep(id: string): void;
}

export const [getRunContext, setRunContext] = createContext<RunContext>();
