import { expect } from 'vitest';
import { Redactor } from '../../src/security/redactor.js';

export const MASK = '••••••••';

export function redactorOf(...secrets: string[]) {
  const redactor = new Redactor();
  for (const secret of secrets) redactor.add(secret);
  return redactor;
}

export function streamed(redactor: Redactor, chunks: Iterable<string>) {
  const stream = redactor.stream();
  return Array.from(chunks, (chunk) => stream.push(chunk)).join('') + stream.end();
}

/** Redacts the text whole, checks that a character at a time and a second pass agree, and returns it. */
export function masked(redactor: Redactor, text: string) {
  const whole = redactor.redact(text);
  expect(streamed(redactor, text)).toBe(whole);
  expect(redactor.redact(whole)).toBe(whole);
  return whole;
}
