import { existsSync, mkdirSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { describe, expect, it, vi } from 'vitest';
import { copy } from '../../src/executors/copy.js';
import { localTransport } from '../../src/executors/targets/local.js';
import { runCommand } from '../../src/executors/targets/run-command.js';
import { SUPERVISOR } from '../../src/executors/targets/supervisor-script.js';
import { createContext, failureOf, runShell, scratchDir } from '../executors/harness.js';
import { targetContract } from './contract/contract.js';
import { supervisorContract } from './contract/processes.js';
import { placeOf } from './place.js';

const place = placeOf({ needs: [], setUp: async () => ({ target: { kind: 'local' }, dir: tmpdir() }) });

targetContract(place);

describe('under sh', () => supervisorContract(place, () => localTransport(tmpdir(), ['sh'])));

describe('with no /proc', () => {
  const supervisor = SUPERVISOR.replaceAll('/proc/', '/absent/');
  supervisorContract(place, () => (launch) => localTransport(tmpdir())({ ...launch, supervisor }));
});

describe('local scripts', () => {
  it('say so if there is no bash', async () => {
    vi.stubEnv('PATH', scratchDir());
    expect((await failureOf(runShell('true'))).message).toMatch(/Could not start bash.*on PATH/);
  });

  it('do not read ~/.bashrc', async () => {
    const home = scratchDir();
    writeFileSync(join(home, '.bashrc'), 'touch ~/read');
    vi.stubEnv('HOME', home);
    expect((await runShell('echo $# "$PWD"', { cwd: '~' })).stdout).toBe(`0 ${home}`);
    expect(existsSync(join(home, 'read'))).toBe(false);
  });

  it('start from the working folder', async () => {
    const workDir = scratchDir();
    mkdirSync(join(workDir, '-'));
    const { context } = createContext({ workDir });
    expect((await runShell('pwd', { context })).stdout).toBe(workDir);
    expect((await runShell('pwd', { context, cwd: '-' })).stdout).toBe(join(workDir, '-'));
  });

  it('that sudo refuses have not run, rather than an unknown outcome', async () => {
    const refusing = localTransport(tmpdir(), ['sh', '-c', 'echo a password is required >&2; exit 1']);
    expect(await runCommand(refusing, { script: 'true' }, createContext().context)).toMatchObject({
      ending: 'not_started',
      stderr: { text: 'a password is required' },
    });
  });

  it('wait for a renewal if the lease lapsed while their target was being reached', async () => {
    const { context, printed, cancel } = createContext({ lease: { quietMs: 0, onRenewed: () => () => {} } });
    const opened = vi.fn(localTransport(tmpdir()));
    const running = runCommand(opened, { script: 'echo ran' }, context);
    await vi.waitFor(() => expect(opened).toHaveReturned());
    cancel();
    expect((await running).ending).toBe('stopped');
    expect([opened.mock.results[0].value.stdin.bytesWritten, printed.stdout]).toEqual([0, '']);
  });
});

it('a copy is drafted where nobody else can read it', async () => {
  const dir = scratchDir();
  // It stands in for the last command of a copy, and shows the draft's folder.
  writeFileSync(join(dir, 'mv'), '#!/bin/sh\nls -ld "${2%/*}" >&2\n', { mode: 0o755 });
  vi.stubEnv('PATH', `${dir}:${process.env.PATH}`);
  const { context, printed } = createContext();
  await copy.execute({ ...context, config: { content: 'private', to: join(dir, 'file') } });
  expect(printed.stderr).toMatch(/^drwx------/);
});
