// A playbook's steps as they are written, for the console to draw. Like console.ts, it is no promise to anyone else.

export interface Flow {
  readonly steps: readonly FlowStep[];
  readonly finally: readonly FlowStep[];
}

/** `steps` and `finally` are those of a group, or the tools of a model. */
export interface FlowStep extends Flow {
  readonly id: string;
  readonly name?: string | undefined;
  readonly type: string;
  /** Absent if it runs nowhere in particular. */
  readonly target?: string | undefined;
  /** Its `steps` run all at once, or are tools that are called in any order. Otherwise they run in turn. */
  readonly branches?: 'parallel' | 'tools' | undefined;
  /** It waits for a person. */
  readonly asks?: 'approval' | 'answer' | undefined;
  readonly destructive: boolean;
  /** Its condition. */
  readonly when?: string | undefined;
  /** What it repeats for, in words. */
  readonly loop?: string | undefined;
  /** The playbook that it runs as a sub-run. */
  readonly calls?: string | undefined;
  /** Who approves, how it is retried and the like, in words. */
  readonly notes: readonly string[];
  readonly undo?: FlowStep | undefined;
}
