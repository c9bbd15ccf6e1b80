import { BlockList, isIP } from 'node:net';
import { domainToASCII } from 'node:url';
import type { Hosts } from '../../protocol/host.js';
import type { Target } from '../../protocol/target.js';

/** Whether a step with this target may send a request to this URL. */
export function isWithinTarget(url: URL, target: Target, hosts: Hosts): boolean {
  const host = url.hostname.replace(/\.$/, '');
  if (target.kind !== 'host') return target.kind === 'local' && isLoopback(host);
  const name = canonical(target.alias);
  const address = hosts.get(target.alias)?.address;
  if (host === name || (address !== undefined && host === canonical(address))) return true;
  return name !== '' && isIP(host) === 0 && host.endsWith(`.${name}`);
}

/** The rule in words, for a message that refuses a URL. */
export function describeRule(target: Target, hosts: Hosts): string {
  if (target.kind !== 'host') return '`target: local` allows only localhost, 127.0.0.0/8 and ::1';
  const { alias } = target;
  const address = hosts.has(alias) ? ', its address in the inventory' : '';
  return `\`target: host:${alias}\` allows only that name${address} and its subdomains`;
}

/** A name or an address as the URL parser writes it. */
function canonical(name: string): string {
  return domainToASCII(isIP(name) === 6 ? `[${name}]` : name).replace(/\.$/, '');
}

/** No name but `localhost` counts: a resolver is free to send `x.localhost` elsewhere. */
function isLoopback(host: string): boolean {
  if (host === 'localhost') return true;
  const loopback = new BlockList();
  loopback.addSubnet('127.0.0.0', 8);
  loopback.addAddress('::1', 'ipv6');
  return host.startsWith('[') ? loopback.check(host.slice(1, -1), 'ipv6') : loopback.check(host);
}
