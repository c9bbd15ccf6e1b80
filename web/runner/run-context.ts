import { createContext } from 'svelte';

/** What the parts of a run's panel can ask of it. */
export interface RunContext {
  /** Other runs have pages to link to, as they do in the console. */
  readonly linksRuns: boolean;
  /** Selects a step, and brings its record and output into view. */
  showStep(id: string): void;
}

export const [getRunContext, setRunContext] = createContext<RunContext>();
