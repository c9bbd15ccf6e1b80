import type { Command } from 'commander';
import { collect } from './flag-values.js';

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
    .option('--ssh-config', 'take its other settings from your ssh config')
    .option('--fingerprint <SHA256:…>', 'the fingerprint to expect, in place of the question')
    .option('--replace', 'pin the key of an alias that exists, keeping its other settings');
  host
    .command('check')
    .description('log in to hosts and run a command')
    .argument('[aliases...]', 'the hosts (default: all)')
    .option('--json', 'print JSON');
}
