import { findSecrets, variableOf } from '../../persistence/vault/named-secrets.js';
import { LIMITS } from '../../protocol/limits.js';
import { screen } from '../display/screen.js';
import { EXIT, UsageError } from '../exit-codes.js';
import { withVault } from '../open-vault.js';
import { canAsk, withKeyboard } from '../questions/keyboard.js';

/** CEL takes these four words for a literal or an operator, even after a dot. */
const NAME = /^(?!(?:true|false|null|in)$)[A-Za-z_]\w{0,127}$/;

export default async function secretSet(name: string): Promise<number> {
  if (!NAME.test(name)) {
    // It is not repeated, since it may be NAME=value.
    throw new UsageError(
      "That is not a secret's name. Use up to 128 letters, digits and underscores, not starting with a digit, " +
        'and not true, false, null or in.\n  The value goes on stdin: playbook secret set NAME < FILE',
    );
  }
  return withVault(async (vault, db) => {
    // Before anyone types a secret in vain.
    await vault.requireKey(db);
    const value = process.stdin.isTTY ? await askValue(name) : await readValue();
    if (value.trim() === '') {
      throw new UsageError(
        `The value is empty, so nothing was stored. Give it on stdin: playbook secret set ${name} < FILE`,
      );
    }
    if (Buffer.byteLength(value) > LIMITS.secretBytes) throw tooLarge();
    const [old] = await findSecrets(db, [name]);
    if (!(await vault.setSecret(db, name, value))) {
      throw new UsageError(
        `The vault has ${old?.name ?? 'this name'} already, and letter case does not tell secrets apart.\n` +
          '  Use that spelling to replace it, or choose another name.',
      );
    }
    screen.print(`${old ? 'Replaced' : 'Stored'} secrets.${name}.`);
    if (process.env[variableOf(name)])
      screen.note(`${variableOf(name)} is set, and runs that see it use it instead.`);
    return EXIT.completed;
  });
}

async function askValue(name: string): Promise<string> {
  if (!canAsk()) {
    throw new UsageError(
      `Typing cannot be hidden here. Give the value on stdin: playbook secret set ${name} < FILE`,
    );
  }
  const { typeIn } = await import('../questions/controls.js');
  const typed = await withKeyboard(undefined, (signal) =>
    typeIn(
      { message: `Value of ${name}`, masked: true, signal },
      'one line; give longer ones on stdin',
      (value) => ({
        value,
        problem: value.trim() === '' ? 'A secret cannot be empty.' : undefined,
      }),
    ),
  );
  return typed as string;
}

async function readValue(): Promise<string> {
  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of process.stdin as AsyncIterable<Buffer>) {
    chunks.push(chunk);
    size += chunk.length;
    if (size > LIMITS.secretBytes + Buffer.byteLength('\uFEFF\r\n')) throw tooLarge();
  }
  try {
    return new TextDecoder('utf-8', { fatal: true }).decode(Buffer.concat(chunks)).replace(/\r?\n$/, '');
  } catch {
    throw new UsageError(
      'The value is not UTF-8 text. Save it as UTF-8, or if it is binary, pass it through `base64`.',
    );
  }
}

function tooLarge(): UsageError {
  return new UsageError(
    `The value is larger than the limit of ${LIMITS.secretBytes / 2 ** 20} MiB. Encrypt the data, and store its key.`,
  );
}
