import type { Move } from './moves.js';
import type { World } from './world.js';

/**
 * Keeps a breadth-first search's paths abreast. A path that skips steps would run ahead, and the sieve would then keep
 * many worlds that a later one could have stood for. So those in front wait, and those at the back are judged together.
 */
export class Frontier {
  readonly #movesFor: (world: World) => Move[];
  #next: World[];
  #round = new Map<World, Move[] | undefined>();

  constructor(start: World, movesFor: (world: World) => Move[]) {
    this.#next = [start];
    this.#movesFor = movesFor;
  }

  add(world: World): void {
    this.#next.push(world);
  }

  /** The moves to play from it, or undefined if it is to wait. */
  take(world: World): Move[] | undefined {
    if (this.#round.size === 0) this.#beginRound();
    const moves = this.#round.get(world);
    this.#round.delete(world);
    return moves;
  }

  #beginRound(): void {
    const worlds = this.#next.splice(0);
    const [least] = worlds.map(({ progress }) => progress).sort();
    this.#round = new Map(worlds.map((world) => [world, undefined]));
    // The plainest path is kept, and then the oddest first, since one of those stands for many that are odd in one way.
    const [plainest, ...others] = worlds
      .filter(({ progress }) => progress === least)
      .sort((a, b) => a.deviations - b.deviations);
    for (const world of [plainest as World, ...others.reverse()])
      this.#round.set(world, this.#movesFor(world));
  }
}
