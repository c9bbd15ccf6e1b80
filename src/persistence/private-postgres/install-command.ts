import { existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { isRoot } from './data-dir.js';

interface PackageManager {
  readonly program: string;
  readonly command: (major: number | undefined) => readonly string[];
}

const PACKAGE_MANAGERS: readonly PackageManager[] = [
  {
    program: 'apt-get',
    command: (major) => ['apt-get update', `apt-get install -y postgresql${major ? `-${major}` : ''}`],
  },
  { program: 'dnf', command: (major) => [`dnf install -y postgresql${major ?? ''}-server`] },
  { program: 'yum', command: (major) => [`yum install -y postgresql${major ?? ''}-server`] },
  { program: 'zypper', command: (major) => [`zypper install -y postgresql${major ?? ''}-server`] },
  { program: 'apk', command: (major) => [`apk add postgresql${major ?? ''}`] },
  { program: 'pacman', command: () => ['pacman -S --noconfirm postgresql'] },
  { program: 'brew', command: (major) => [`brew install postgresql@${major ?? 17}`] },
];

export interface InstallCommand {
  /** Run in order. Their words hold no spaces or quotes. */
  readonly steps: readonly string[];
  readonly needsRoot: boolean;
  /** The whole of it, as this user would type it. */
  readonly text: string;
}

/** How this machine installs the Postgres server, if it has a package manager that we know. */
export function installCommand(env: NodeJS.ProcessEnv, major?: number): InstallCommand | undefined {
  const folders = [...(env.PATH ?? '').split(delimiter), '/usr/bin', '/sbin'];
  const manager = PACKAGE_MANAGERS.find(({ program }) =>
    process.platform === 'darwin'
      ? program === 'brew'
      : folders.some((folder) => existsSync(join(folder, program))),
  );
  if (manager === undefined) return undefined;

  const steps = manager.command(major);
  const needsRoot = manager.program !== 'brew';
  const prefix = needsRoot && !isRoot() ? 'sudo ' : '';
  return { steps, needsRoot, text: steps.map((step) => prefix + step).join(' && ') };
}
