import { readdirSync } from 'node:fs';
import { expect, it } from 'vitest';
import { experiment } from '../../../src/executors/experiment.js';
import { failureOf } from '../../executors/harness.js';
import { sleepers, type Place } from '../place.js';

export function experimentContract({ createContext, scratchDir }: Place) {
  function start(text: string, inputs = {}) {
    const TMPDIR = scratchDir();
    const { context, ...rest } = createContext({ env: { TMPDIR, WHOSE: 'caller' } });
    const files = new Map([
      ['bin/run it.sh', Buffer.from(text)],
      ['data/bytes', Buffer.from([0, 255, 10])],
    ]);
    const outputsOf = ({ stdout }) => ({ said: stdout });
    const called = { script: 'bin/run it.sh', files, inputs, env: { WHOSE: 'own' }, outputsOf };
    const running = experiment.execute({ ...context, config: { experiment: called } });
    return { ...rest, running, left: () => readdirSync(TMPDIR) };
  }

  it('runs unchanged, in a private folder, with its files and inputs', async () => {
    const script = `#!/bin/sh
      false; false | true
      printf '%s\\n' "$INPUT_THE_NAME" "$INPUT_LIST" "$WHOSE" $#
      base64 <"$(dirname "$0")/../data/bytes"
      ls -ld . | cut -c 1-10
      chmod 500 data`;
    const { running, left } = start(script, { 'the-name': "it's $(id) *", list: [1, 'a'] });
    expect(await running).toEqual({ said: `it's $(id) *\n[1,"a"]\nown\n0\nAP8K\ndrwx------` });
    expect(left()).toEqual([]);
  });

  it('is run by the program of its first line', async () => {
    expect(await start('#!/bin/cat\nnot shell').running).toEqual({ said: '#!/bin/cat\nnot shell' });
    expect((await failureOf(start('#!/bin/sh\r\necho\r\n').running)).message).toMatch(/LF line endings/);
  });

  it('leaves no folder when it fails', async () => {
    const { running, left } = start('#!/bin/sh\necho half; exit 3');
    expect(await failureOf(running)).toMatchObject({
      code: 'exit_code',
      result: { stdout: 'half', exit_code: 3 },
    });
    expect(left()).toEqual([]);
  });

  it('leaves no folder when it is cancelled', async () => {
    const { running, left, lines, cancel } = start(`#!/bin/sh\n${sleepers().sleeper}`);
    await lines(1);
    expect(left()).toHaveLength(1);
    cancel();
    expect((await failureOf(running)).code).toBe('cancelled');
    expect(left()).toEqual([]);
  });
}
