import { adjacencyMapToArray, getAdjacencyMap, getShortestPaths } from '@xstate/graph';
import { keyOf, movesFrom, runLogic, type Move } from './model.js';
import { parseScenario } from './scenarios.js';
import { scriptedSteps } from './scripted-steps.js';

/** One path for each edge of the scenario's graph: the shortest way to where the edge begins, and then the edge. */
export function explore(text: string) {
  const playbook = parseScenario(text, scriptedSteps().stepTypes);
  const run = { id: 'run', url: '', actor: 'initiator' };
  const logic = runLogic(
    {
      playbook,
      procedure: playbook.runtime,
      inputs: {},
      run,
      hosts: new Map(),
      secrets: { isIn: () => false },
    },
    undefined,
  );
  const options = { events: movesFrom, serializeState: keyOf, limit: 20_000 };

  const ways = new Map<string, Move[]>(
    getShortestPaths(logic, options).map(({ state, steps }) => [
      keyOf(state),
      steps.slice(1).map(({ event }) => event),
    ]),
  );
  const all = adjacencyMapToArray(getAdjacencyMap(logic, options)).map(({ state, event }) => [
    ...ways.get(keyOf(state)),
    event,
  ]);
  // A path that another begins with is taken when that one is.
  const beginnings = new Set(all.map((path) => JSON.stringify(path.slice(0, -1))));
  return { logic, paths: all.filter((path) => !beginnings.has(JSON.stringify(path))) };
}

export function describePath(path: Move[]): string {
  const describe = (move): string =>
    Object.values(move)
      .map((part) => (typeof part === 'object' ? `racing ${describe(part)}` : part))
      .join(' ');
  return path.map(describe).join(' → ');
}
