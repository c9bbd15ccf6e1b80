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
  const cel = new Environment({ unlistedVariablesAreDyn: true, homogeneousAggregateLiterals: false });
  for (const [signature, handler] of Object.entries(FUNCTIONS)) {
    cel.registerFunction(signature, handler as (...args: unknown[]) => unknown, { async: false });
  }
  for (const [operator, apply] of Object.entries(ARITHMETIC)) {
    const mixed = (a: bigint | number, b: bigint | number): number => apply(Number(a), Number(b));
    cel.registerOperator(`int ${operator} double: double`, mixed);
    cel.registerOperator(`double ${operator} int: double`, mixed);
  }
  return cel;
}

export const environment = createEnvironment();

export const FUNCTION_NAMES: ReadonlySet<string> = new Set(
  environment.getDefinitions().functions.map(({ name }) => name),
);
