#!/usr/bin/env node
import { CommanderError } from 'commander';
import { messageOf } from '../protocol/errors.js';
import { screen } from './display/screen.js';
import { EXIT, exitCodeOf } from './exit-codes.js';
import { createProgram } from './program.js';

try {
  await createProgram().parseAsync();
} catch (error) {
  if (error instanceof CommanderError) {
    process.exitCode = error.exitCode === 0 ? EXIT.completed : EXIT.refused;
  } else {
    screen.note(messageOf(error));
    process.exitCode = exitCodeOf(error);
  }
}
await screen.close();
process.exit();
