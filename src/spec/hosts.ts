import type { Hosts } from '../protocol/host.js';

export const HOST_ALIAS = /^[A-Za-z0-9_][A-Za-z0-9_.-]*$/;

/** Each group's aliases, in the inventory's order. */
export function groupsOf(hosts: Hosts): Map<string, string[]> {
  const groups = new Map<string, string[]>();
  for (const [alias, host] of hosts) {
    for (const group of new Set(host.groups)) {
      if (!groups.has(group)) groups.set(group, []);
      groups.get(group)?.push(alias);
    }
  }
  return groups;
}
