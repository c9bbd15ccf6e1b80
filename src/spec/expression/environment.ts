import { Environment } from '@marcbachmann/cel-js';
import { FUNCTIONS } from './functions.js';

const ARITHMETIC: Readonly<Record<string, (a: number, b: number) => number>> = {
  '+': (a, b) => a + b,
  '-': (a, b) => a - b,
  '*': (a, b) => a * b,
  '/': (a, b) => a / b,
  '%': (a, b) => a % b,
};

function createEnvironment(): Environment {
  // Names are checked against what is in scope at each place, so the library is told of none.
  const cel = new Environment({
    unlistedVariablesAreDyn: true,
    homogeneousAggregateLiterals: false,
    // Checking and evaluating recurse, and a chain such as `1 + 1 + …` is as deep as it is long.
    limits: { maxAstNodes: 1_000 },
  });
  for (const [signature, handler] of Object.entries(FUNCTIONS)) {
    cel.registerFunction(signature, handler as (...args: unknown[]) => unknown, { async: false });
  }
  for (const [operator, apply] of Object.entries(ARITHMETIC)) {
    const mixed = (a: bigint | number, b: bigint | number): number => apply(Number(a), Number(b));
    cel.registerOperator(`int ${operator} double: double`, mixed);
    cel.registerOperator(`double ${operator} int: double`, mixed);
  }
  return cel.registerOperator('double % double: double', (a: number, b: number) => a % b);
}

export const environment = createEnvironment();

/** Those to name when an unknown function is like none of them. */
export const COMMON_FUNCTIONS =
  'size, has, int, double, string, contains, startsWith, endsWith, matches, capture, trim, lines, split, join, sort, fromJson, toJson and base64';

export const FUNCTION_NAMES: ReadonlySet<string> = new Set(
  environment.getDefinitions().functions.map(({ name }) => name),
);
