const SUBRUN_PREFIX = /^(?:[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}\/)+/;

/**
 * The names by which `--answer` or a test may address a step, the most exact first: `roll[3]/ok`, `roll/ok`, `ok`. A sub-run's
 * id is not known when those are written, so it is in none of them.
 */
export function namesOfStep(stepId: string): string[] {
  const path = stepId.replace(SUBRUN_PREFIX, '');
  const plain = withoutIndexes(path);
  return [path, plain, plain.slice(plain.lastIndexOf('/') + 1)];
}

export function withoutIndexes(path: string): string {
  return path.replace(/\[\d+\]/g, '');
}
