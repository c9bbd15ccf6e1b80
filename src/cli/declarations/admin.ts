import { Option, type Command } from 'commander';
import { ROLES } from '../../protocol/actor.js';
import { AUDIT_ACTIONS } from '../../protocol/admin-api.js';
import { LIMITS } from '../../protocol/limits.js';
import { collect, filterOption, limitOption, sinceOption, untilOption, wholeNumber } from './flag-values.js';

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
  token
    .command('list')
    .description('list tokens, or your own if you are no admin')
    .option('--json', 'print JSON');
  token
    .command('revoke')
    .description('revoke tokens and end their sessions')
    .argument('<name>', 'all with this name or of this person, or the one with this id');
}

export function declareAuditCommands(program: Command): void {
  const audit = program.command('audit').description('read and check the audit log');
  audit
    .command('list')
    .description('list entries, newest first')
    .addOption(filterOption('--actor <name>', 'only what this person or token did'))
    .addOption(filterOption('--action <action>', 'only entries of this kind', AUDIT_ACTIONS))
    .addOption(sinceOption())
    .addOption(untilOption())
    .option('--limit <number>', 'how many to list', wholeNumber(1, LIMITS.runsPerPage), 20)
    .option('--cursor <cursor>', 'go on from an earlier page')
    .option('--json', 'print JSON');
  audit
    .command('verify')
    .description('check that no entry has been changed or removed')
    .option('--expect <hash>', 'also check that a hash which an earlier check printed is still in the chain');
  audit.command('export').description('print every entry, as JSON lines');
}

export function declareHostCommands(program: Command): void {
  const host = program.command('host').description('manage the inventory of ssh hosts');
  host
    .command('add')
    .description("show a host's fingerprint, and on a yes add it to the config file with its key")
    .argument('<alias>', 'playbooks reach it as host:ALIAS')
    .argument('[address]', 'its host name or IP address; optional with --ssh-config or --replace')
    .option('--user <name>', 'the login name (default: that of whoever runs the playbook)')
    .option('--port <number>', 'its ssh port (default: 22)')
    .option('--identity-file <path>', 'the private key (default: the ssh agent)')
    .option('--identity-secret <name>', 'the secret that holds the private key')
    .option('--group <name>', 'a group that it belongs to; repeatable', collect)
    .option('--jump <alias>', 'the host through which it is reached')
    .option('--proxy-command <command>', "a command that leads to it, like ssh's ProxyCommand")
    .option('--ssh-config', 'take its other settings from your ssh config')
    .option('--fingerprint <SHA256:…>', 'the fingerprint to expect, in place of the question')
    .option('--replace', 'pin the key of an alias that exists, keeping its other settings');
  host
    .command('list')
    .description('show the hosts as the config file and its inventory sources resolve them')
    .addOption(limitOption())
    .option('--json', 'print JSON, with the variables');
  host
    .command('check')
    .description('log in to hosts and run a command')
    .argument('[aliases...]', 'the hosts (default: all)')
    .addOption(limitOption())
    .option('--json', 'print JSON');
}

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
