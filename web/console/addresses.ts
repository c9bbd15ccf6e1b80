import type { Addresses } from '../runner/addresses';
import { address, navigate } from './router.svelte';
import { api } from './server';

export const addresses: Addresses = {
  get fragment() {
    return address.hash.slice(1);
  },
  setFragment(fragment) {
    navigate(`${location.pathname}${location.search}${fragment && `#${fragment}`}`, { replace: true });
  },
  async playbooks() {
    const { playbooks } = await api.listPlaybooks();
    return playbooks.map(({ ref, file }) => ({ ref, file, href: `/playbooks/${ref}` }));
  },
};
