// Writes the published JSON Schema from the built zod schemas. `npm run schema` builds first.
import { mkdirSync, writeFileSync } from 'node:fs';
import { createStepTypes } from '../dist/executors/registry.js';
import { playbookJsonSchema } from '../dist/spec/json-schema.js';

const folder = new URL('../schemas/', import.meta.url);
const schema = playbookJsonSchema(createStepTypes());
mkdirSync(folder, { recursive: true });
writeFileSync(new URL('playbook-runtime.schema.json', folder), `${JSON.stringify(schema, null, 2)}\n`);
