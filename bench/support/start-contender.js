import { fork } from 'node:child_process';
import { once } from 'node:events';

/** Runs a module of `contenders/` in a process of its own, so that no contender carries another's heap. */
export async function startContender(name, options, profileDir) {
  const profile = profileDir && name === 'ours' ? ['--cpu-prof', `--cpu-prof-dir=${profileDir}`] : [];
  const child = fork(new URL('./contender-process.js', import.meta.url), [name], {
    execArgv: ['--expose-gc', ...profile],
  });
  const exited = once(child, 'exit');

  async function call(task, args) {
    child.send({ task, args });
    const died = exited.then(() => Promise.reject(new Error(`${name} failed during ${task}.`)));
    const [{ result }] = await Promise.race([once(child, 'message'), died]);
    return result;
  }

  await call('open', options);
  return {
    call,
    async stop() {
      if (child.connected) child.send({ task: 'close' });
      await exited;
    },
  };
}
