import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdir, readFile, writeFile } from 'node:fs/promises';
import { createServer } from 'node:net';
import { userInfo } from 'node:os';
import { join } from 'node:path';
import { runProgram } from './jobs.js';

/** OpenSSH on loopback, for the current user with an empty home folder. Returns its entry for the inventory. */
export async function startSshd(dir) {
  const [id, hostKey, config] = ['id', 'host-key', 'sshd_config'].map((name) => join(dir, name));
  if (process.platform === 'linux' && process.getuid() === 0) await mkdir('/run/sshd', { recursive: true });
  for (const key of [id, hostKey])
    await runProgram('ssh-keygen', ['-q', '-t', 'ed25519', '-N', '', '-f', key]);
  const settings = {
    HostKey: hostKey,
    AuthorizedKeysFile: `${id}.pub`,
    SetEnv: `HOME=${dir}`,
    StrictModes: 'no',
  };
  await writeFile(
    config,
    Object.entries(settings).map((pair) => `${pair.join(' ')}\n`),
  );
  const server = createServer({ pauseOnConnect: true, noDelay: true }, (socket) => {
    spawn('/usr/sbin/sshd', ['-i', '-e', '-f', config], { stdio: [socket, socket, 'ignore'] });
    socket.destroy();
  });
  await once(server.listen(0, '127.0.0.1').unref(), 'listening');
  const host_key = (await readFile(`${hostKey}.pub`, 'utf8')).split(' ', 2).join(' ');
  const { address, port } = server.address();
  return { address, port, user: userInfo().username, identity_file: id, host_key };
}
