import { existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import type { TestContext } from 'vitest';

/** The path of a program that a test needs. Without it the test is skipped, saying why, or under CI it fails. */
export function needProgram(context: Pick<TestContext, 'skip'>, name: string): string {
  const path = findProgram(name);
  if (path !== undefined) return path;
  if (process.env.CI === 'true') throw new Error(`${name} is not installed, and CI may not skip a test.`);
  console.warn(`Skipped a test, because ${name} is not installed.`);
  return context.skip(`${name} is not installed`);
}

export function findProgram(name: string): string | undefined {
  const folders = [...(process.env.PATH ?? '').split(delimiter), '/usr/sbin', '/sbin'];
  return folders.map((folder) => join(folder, name)).find((file) => existsSync(file));
}
