import { createStepTypes } from '../../executors/registry.js';
import { playbookJsonSchema } from '../../spec/json-schema.js';
import { screen } from '../display/screen.js';
import { EXIT } from '../exit-codes.js';

export default async function schema(): Promise<number> {
  screen.printJson(playbookJsonSchema(createStepTypes()));
  return EXIT.completed;
}
