import { startProcess } from './start-process.js';
import type { Transport } from './transport.js';

/** What a step inherits: who and where it is, and nothing that the runtime was trusted with. */
const INHERITED = ['PATH', 'HOME', 'USER', 'LOGNAME', 'LANG', 'LC_ALL', 'LC_CTYPE', 'TZ', 'TMPDIR'];

// Without --norc, bash takes a socket on stdin for a remote login and reads ~/.bashrc.
const BASH = ['bash', '--norc'];

/** Runs commands on the runtime's own host, starting in `workDir`. */
export function localTransport(workDir: string, shell: readonly string[] = BASH): Transport {
  return ({ supervisor, sudo }) => {
    const [program = '', ...args] = [...(sudo ? ['sudo', '-n', '--'] : []), ...shell, '-c', supervisor];
    const env = Object.fromEntries(INHERITED.map((name) => [name, process.env[name]]));
    return startProcess(program, args, { cwd: workDir, env });
  };
}
