import type { Command } from 'commander';

export function declareSecretCommands(program: Command): void {
  const secret = program.command('secret').description('manage the vault');
  secret
    .command('set')
    .description('store a secret; its value comes from stdin, or a terminal asks')
    .argument('<name>', 'playbooks read it as secrets.NAME')
    .configureOutput({
      // Commander's own message would repeat a value that was given as an argument.
      outputError: (_message, write) =>
        write('Give the name and nothing else. The value goes on stdin: playbook secret set NAME < FILE\n'),
    });
  secret.command('list').description('list names and times, never values').option('--json', 'print JSON');
  secret.command('rm').description('remove a secret').argument('<name>');
  secret.command('rotate-key').description('seal everything in the vault with a new key');
}
