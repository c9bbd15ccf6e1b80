import { Polled } from '../runner/polled.svelte';
import { runnerApi } from './server';

/** What the server says that this actor may not do. If that cannot be read, the server still refuses what it must. */
export class Access<Answer> extends Polled<Answer> {
  constructor(path: () => string, options: { isLive?: boolean } = {}) {
    super(() => runnerApi.get<Answer>(`${path()}/access`), options);
  }
}
