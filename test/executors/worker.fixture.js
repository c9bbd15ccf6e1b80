// A worker that runs one shell step, relays its stdout, and then prints how the step ended.
import { shell } from '../../dist/executors/shell/shell.js';

const [text, quietMs] = process.argv.slice(2);
const lease = {
  quietMs: Number(quietMs),
  onRenewed(listener) {
    const timer = setInterval(listener, 50);
    return () => clearInterval(timer);
  },
};
const write = async (stream, chunk) => void process[stream].write(chunk);
const context = { config: { run: [{ text }] }, env: {}, workDir: '.', signal: new AbortController().signal };
console.log(
  await shell.execute({ ...context, lease, write }).then(
    () => 'completed',
    ({ code }) => code,
  ),
);
