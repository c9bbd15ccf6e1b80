export function missingSecrets(names: readonly string[]): string {
  const fixes = names.map(
    (name) => `  playbook secret set ${name}    (or set PLAYBOOK_SECRET_${name.toUpperCase()})`,
  );
  return [
    `${names.length === 1 ? 'A secret is' : 'Secrets are'} missing: ${names.join(', ')}. Run:`,
    ...fixes,
  ].join('\n');
}
