import { spawnSync } from 'node:child_process';
import { fail, succeeds } from './run.js';

/** Installs the system's Postgres package if it is missing and that takes no password. Call it after the build. */
export async function ensurePostgres() {
  const { findBinaries } = await import('../../dist/persistence/private-postgres/binaries.js');
  const { installCommand } = await import('../../dist/persistence/private-postgres/install-command.js');
  const problem = () =>
    findBinaries(process.env).then(
      () => undefined,
      (error) => error.message,
    );
  if ((await problem()) === undefined) return;

  const command = installCommand(process.env);
  const prefix = command && prefixFor(command);
  if (prefix) {
    console.error(`Installing Postgres: ${command.text}`);
    // One unreachable repository fails `apt-get update`, and the install may still work. So only the result counts.
    for (const step of command.steps) {
      const [program, ...args] = [...prefix, 'env', 'DEBIAN_FRONTEND=noninteractive', ...step.split(' ')];
      succeeds(program, args);
    }
  }
  const remaining = await problem();
  if (remaining !== undefined) fail(remaining);
}

/** The words that give the command its rights, or undefined if this user does not have them. */
function prefixFor({ needsRoot }) {
  if (!needsRoot || process.getuid() === 0) return [];
  return spawnSync('sudo', ['-n', 'true'], { stdio: 'ignore' }).status === 0 ? ['sudo', '-n'] : undefined;
}
