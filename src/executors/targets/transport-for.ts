import { z } from 'zod';
import type { Finding, StepContext, WrittenStep } from '../../protocol/step-type.js';
import { containerTransport } from './container.js';
import { localTransport } from './local.js';
import type { Transport } from './transport.js';

export const sudoKey = z
  .boolean()
  .optional()
  .describe('Runs as root: through `sudo -n`, or as user 0 in a container.');

export const networkKey = z
  .boolean()
  .optional()
  .describe('Gives a container a network. The default is none.');

/** Elsewhere, `network: false` would promise an isolation that there is not. */
export function checkNetwork({ target, config }: WrittenStep<{ network?: boolean | undefined }>): Finding[] {
  if (config.network === undefined || target === 'container') return [];
  const message = '`network` applies only to a container.';
  return [
    { severity: 'error', key: 'network', message, fix: 'Remove it, or use `target: container:<image>`.' },
  ];
}

/** The way to the step's target. */
export async function transportFor(
  context: Omit<StepContext, 'config'>,
  network = false,
): Promise<Transport> {
  const { target } = context;
  if (target.kind === 'local') return localTransport(context.workDir);
  if (target.kind === 'container') return containerTransport(target.image, network, context);
  // Loading ssh2 would slow the start of every command.
  const { sshTransport } = await import('./ssh/ssh-transport.js');
  const { Connections } = await import('./ssh/connections.js');
  const connections = context.shared('ssh', () => new Connections());
  return sshTransport(target.alias, connections, context);
}
