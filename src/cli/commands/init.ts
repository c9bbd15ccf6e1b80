import { mkdir, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { createStepTypes } from '../../executors/registry.js';
import { stringifyJson } from '../../protocol/json.js';
import { playbookJsonSchema } from '../../spec/json-schema.js';
import { CONFIG_FILE } from '../../spec/project.js';
import { screen } from '../display/screen.js';
import { dim, inColourOf } from '../display/wording.js';
import { EXIT } from '../exit-codes.js';
import { FIRST_CONFIG, FIRST_PLAYBOOK, SCHEMA_FILE } from '../scaffold.js';

export default async function init(folder: string): Promise<number> {
  const files = {
    [CONFIG_FILE]: FIRST_CONFIG,
    'playbooks/hello.yaml': FIRST_PLAYBOOK,
    [SCHEMA_FILE]: `${stringifyJson(playbookJsonSchema(createStepTypes()), 2)}\n`,
  };
  for (const [name, text] of Object.entries(files)) {
    const path = join(folder, name);
    const created = await createFile(path, text);
    screen.print(created ? `${inColourOf('completed', 'created')} ${path}` : `${dim('kept')}    ${path}`);
  }
  screen.print(`\nNext${folder === '.' ? '' : `, in ${folder}`}:`);
  screen.print('  playbook run playbooks/hello.yaml');
  screen.print('  playbook serve');
  return EXIT.completed;
}

/** False if there is a file already, which stays as it is. */
async function createFile(path: string, text: string): Promise<boolean> {
  await mkdir(dirname(path), { recursive: true });
  try {
    await writeFile(path, text, { flag: 'wx' });
    return true;
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === 'EEXIST') return false;
    throw error;
  }
}
