import { getContext } from 'svelte';

/** What the console lets the runner's parts do with the page's address. Another app's address is left alone. */
export interface Addresses {
  /** What follows the `#`. It is reactive. */
  readonly fragment: string;
  /** Changes the address without adding to the history. */
  setFragment(fragment: string): void;
  /** The playbooks that the actor may read. */
  playbooks(): Promise<readonly PlaybookAddress[]>;
}

export interface PlaybookAddress {
  readonly ref: string;
  readonly file: string;
  readonly href: string;
}

/** The key of the Svelte context. */
export const ADDRESSES = Symbol('addresses');

export function getAddresses(): Addresses | undefined {
  return getContext(ADDRESSES);
}
