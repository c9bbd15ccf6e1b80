import { Option, type Command } from 'commander';
import { ROLES } from '../../protocol/actor.js';

export function declareTokenCommands(program: Command): void {
  const token = program.command('token').description('manage who may use the server');
  token
    .command('create')
    .description('create a token and print it, this once')
    .argument('<name>', 'the person or program that it is for')
    .addOption(new Option('--role <role>', 'what its bearer may do').choices(ROLES).makeOptionMandatory())
    .option(
      '--group <group>',
      'a group that its bearer is in; repeatable',
      (groups, earlier: string[] = []) => [...earlier, ...groups.split(',').map((group) => group.trim())],
    )
    .option('--expires <duration>', 'how long it lasts, such as 90d (default: for ever)');
  token.command('list').description('list tokens').option('--json', 'print JSON');
  token
    .command('revoke')
    .description('revoke tokens and end their sessions')
    .argument('<name>', 'all with this name, or the one with this id');
}

export function declareAuditCommands(program: Command): void {
  const audit = program.command('audit').description('read and check the audit log');
  audit
    .command('verify')
    .description('check that no entry has been changed or removed')
    .option('--expect <hash>', 'also check that a hash which an earlier check printed is still in the chain');
  audit.command('export').description('print every entry, as JSON lines');
}
