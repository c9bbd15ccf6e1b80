import { createContext } from 'svelte';
import type { RunGuard } from './run-guard';

/** What the parts of a run's panel can ask of it. */
export interface RunContext {
  /** Other runs have pages to link to, as they do in the console. */
  readonly linksRuns: boolean;
  /** For a part that has a client of its own. */
  readonly guard: RunGuard;
  /** Selects a step, and brings its record and output into view. */
  showStep(id: string): void;
}

export const [getRunContext, setRunContext] = createContext<RunContext>();
