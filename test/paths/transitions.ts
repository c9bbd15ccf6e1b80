import { getStateNodes } from '@xstate/graph';

/** Tells which of the machines' transitions the actors that it inspects have never taken. */
export function trackTransitions(machines) {
  const untaken = new Set(
    machines
      .flatMap((machine) => [machine.root, ...getStateNodes(machine)])
      .flatMap((node) => [...[...node.transitions.values()].flat(), ...(node.always ?? [])]),
  );
  return {
    inspect(event) {
      if (event.type !== '@xstate.microstep') return;
      for (const transition of event._transitions) untaken.delete(transition);
    },
    untaken: () =>
      [...untaken].map(
        ({ source, eventType, target }: any) =>
          `${source.id} on ${eventType || 'always'} → ${target?.[0].id ?? 'itself'}`,
      ),
  };
}
