// What every contender is given to do.
import { spawn } from 'node:child_process';
import { once } from 'node:events';

/** Prints lines of about 60 bytes. */
export const printLines = (count) =>
  `seq ${count} | sed 's/$/ level=info msg="copied one more object to the target"/'`;

export async function runProgram(program, args) {
  const [code] = await once(spawn(program, args).on('error', console.error), 'close');
  if (code !== 0) throw new Error(`${program} exited with ${code}.`);
}

export const bashTrue = () => runProgram('bash', ['--norc', '-c', 'true']);

/** How long a run has been waiting when it is answered. */
export const WAIT_MS = 25;
