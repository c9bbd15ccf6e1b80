import { join } from 'node:path';
import { startsLocalProcess } from './playbook.js';
import type { Playbook } from './playbook.js';
import { CONFIG_FILE } from './project.js';
import type { Project } from './project.js';

/**
 * Why this playbook may not start processes on this host, with the config lines that would allow it.
 * Undefined if it may, or starts none. `named` means that the user named it on the command line.
 */
export function localExecutionRefusal(
  playbook: Playbook,
  project: Project,
  { named }: { named: boolean },
): string | undefined {
  const step = playbook.runtime?.steps.find(startsLocalProcess);
  if (step === undefined) return undefined;

  const { localExecutionEnabled: enabled, localExecutionAllowlist: allowlist } = project.runtime;
  const pin = `${playbook.ref}@${playbook.version}`;
  const isListed = named || allowlist.includes(playbook.ref) || allowlist.includes(pin);
  const isEnabled = enabled ?? named;
  if (isEnabled && isListed) return undefined;

  const isStale = !isListed && allowlist.some((entry) => entry.startsWith(`${playbook.ref}@`));
  const reasons = [
    ...(isEnabled ? [] : [`local execution is ${enabled === false ? 'turned off' : 'not turned on'}`]),
    ...(isListed
      ? []
      : [isStale ? 'it has changed since the allow-list pinned it' : 'it is not on the allow-list']),
  ];
  return [
    `${playbook.ref} may not run step "${step.id}" on this host: ${reasons.join(', and ')}.`,
    `To allow it, put this in ${project.configFile ?? join(project.dir, CONFIG_FILE)}${named ? '' : ' and restart the server'}:`,
    '',
    'runtime:',
    '  local_execution_enabled: true',
    ...(named
      ? []
      : ['  local_execution_allowlist:', `    - ${isStale || allowlist.includes(pin) ? pin : playbook.ref}`]),
    ...(isListed || isStale ? [] : [`    # or, to allow only this content: ${pin}`]),
  ].join('\n');
}
