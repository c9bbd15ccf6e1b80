import { variableOf } from '../../persistence/vault/named-secrets.js';

/** The message for them, with the commands that mend it. */
export function missingSecrets(names: readonly string[]): string {
  const fixes = names.map((name) => `  playbook secret set ${name}    (or set ${variableOf(name)})`);
  return [
    `${names.length === 1 ? 'A secret is' : 'Secrets are'} missing: ${names.join(', ')}. Run:`,
    ...fixes,
  ].join('\n');
}
