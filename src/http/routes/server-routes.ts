import type { Gatekeeper } from '../gatekeeper.js';
import type { Route } from '../route.js';
import { consoleRoutes } from './console.js';
import { metricsRoute } from './metrics.js';
import { signInRoutes } from './session.js';

/** What `playbook serve` has, and a host app does not. */
export function serverRoutes(gatekeeper: Gatekeeper): Route[] {
  return [...signInRoutes(gatekeeper), ...consoleRoutes, metricsRoute];
}
