#!/usr/bin/env node
import { CommanderError } from 'commander';
import { ApiError, messageOf } from '../protocol/errors.js';
import { screen } from './display/screen.js';
import { EXIT, exitCodeOf } from './exit-codes.js';
import { createProgram } from './program.js';

// Later versions of Node have this. Without it, `pg` loads the whole of `fetch` to find out what it runs on.
(globalThis as { navigator?: object }).navigator ??= { userAgent: 'Node.js/20' };

try {
  await createProgram().parseAsync();
} catch (error) {
  if (error instanceof CommanderError) {
    process.exitCode = error.exitCode === 0 ? EXIT.completed : EXIT.refused;
  } else {
    const isUnauthenticated = error instanceof ApiError && error.code === 'unauthenticated';
    screen.note(
      isUnauthenticated
        ? 'The server did not let you in. Set PLAYBOOK_TOKEN to a token that it knows.'
        : messageOf(error),
    );
    process.exitCode = exitCodeOf(error);
  }
}
await screen.close();
process.exit();
