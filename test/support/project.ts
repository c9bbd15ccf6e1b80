import { chmod, mkdir, mkdtemp, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { inject } from 'vitest';

/** A temp folder that holds these files (path → text). It is removed after the test run. */
export async function createProject(files: Record<string, string>) {
  const dir = await mkdtemp(join(inject('suiteDir'), 'project-'));
  await chmod(dir, 0o755);
  for (const [path, text] of Object.entries(files)) {
    await mkdir(dirname(join(dir, path)), { recursive: true });
    await writeFile(join(dir, path), text);
  }
  return dir;
}
