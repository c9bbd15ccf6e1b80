import type { CaseResult } from '../../analysis/judge-case.js';
import { plainText } from './safe-text.js';

export function junitOf(suites: ReadonlyMap<string, readonly CaseResult[]>): string {
  const lines = [...suites].flatMap(([file, cases]) => [
    `  <testsuite name="${escaped(file)}" tests="${cases.length}" failures="${cases.filter(({ differences }) => differences.length > 0).length}">`,
    ...cases.map(({ name, differences, path }) => {
      const [first] = differences;
      const failure = first
        ? `<failure message="${escaped(first)}">${escaped([...differences, '', ...path].join('\n'))}</failure>`
        : '';
      return `    <testcase classname="${escaped(file)}" name="${escaped(name)}">${failure}</testcase>`;
    }),
    '  </testsuite>',
  ]);
  return ['<?xml version="1.0" encoding="UTF-8"?>', '<testsuites>', ...lines, '</testsuites>', ''].join('\n');
}

function escaped(text: string): string {
  return plainText(text).replace(/[&<>"]/g, (character) => `&#${character.charCodeAt(0)};`);
}
