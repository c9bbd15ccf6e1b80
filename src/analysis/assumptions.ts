import { stringifyJson, type Json } from '../protocol/json.js';

export type Comparison = '==' | '<' | '>' | 'in';

/** That an unknown value does, or does not, compare so with a known one. */
export interface Assumption {
  readonly subject: string;
  readonly op: Comparison;
  readonly value: Json;
  readonly holds: boolean;
}

/** A value that meets all of these, which are about one subject. Undefined if they contradict each other. */
export function witnessOf(assumptions: readonly Assumption[], domain?: readonly Json[]): Json | undefined {
  const named = assumptions.flatMap(({ op, value }) => (op === 'in' ? (value as Json[]) : [value]));
  const candidates = domain ?? [...named.flatMap(neighbours), ...(named.length === 0 ? ['other'] : [])];
  return candidates.find((candidate) => assumptions.every((each) => compare(candidate, each) === each.holds));
}

function neighbours(value: Json): Json[] {
  if (typeof value === 'number') return [value, value + 1, value - 1, value + 1e-6, value - 1e-6];
  if (typeof value === 'boolean') return [value, !value];
  return [value, typeof value === 'string' ? `${value}x` : 'other', ''];
}

function compare(candidate: Json, { op, value }: Assumption): boolean {
  const isSame = (other: Json): boolean => stringifyJson(other) === stringifyJson(candidate);
  if (op === '==') return isSame(value);
  if (op === 'in') return (value as Json[]).some(isSame);
  return op === '<' ? (candidate as number) < (value as number) : (candidate as number) > (value as number);
}

export function describeAssumption({ subject, op, value, holds }: Assumption): string {
  if (op === '==' && typeof value === 'boolean') return `${subject} is ${value === holds}`;
  return `${subject} ${holds ? op : { '==': '!=', '<': '>=', '>': '<=', in: 'is not in' }[op]} ${stringifyJson(value)}`;
}

/** Calls `work` once for each way of answering the yes-or-no questions that it asks, yes first. */
export function* eachWay<Result>(work: (choose: () => boolean) => Result): Generator<Result> {
  for (let answers: boolean[] | undefined = []; answers;) {
    const given: boolean[] = answers;
    let asked = 0;
    yield work(() => (given[asked++] ??= true));
    const last = given.lastIndexOf(true);
    answers = last < 0 ? undefined : [...given.slice(0, last), false];
  }
}
