import { execFileSync } from 'node:child_process';
import { describe, expect, it } from 'vitest';
import { needProgram } from '../support/needs.js';
import { MASK, masked, redactorOf } from './masking.js';

// Nothing that the commands below print of their own has a capital Z or Q in it, or a digit.
const SECRETS = [
  "Z1 it's (a) $Q/ss*w0rd!+&=~Z",
  'Z2 "Q" \\ `Q` <Q>?#[Q]{Q}|^;,%41:~Q@Z',
  "Z3 é€😀\u00a0\tQ's\x1b\x7f/Z",
  "Z4\nQ's\r\nQ/Z",
  `Z5${'~Q?>>>???'.repeat(14)}Z`,
];

function printed(script: string, secret: string, locale = 'C.UTF-8') {
  const env = { PATH: process.env.PATH, LC_ALL: locale, S: secret };
  return execFileSync('bash', ['--norc', '-c', `exec 2>&1; ${script}`], {
    env,
    encoding: 'utf8',
    stdio: 'pipe',
  });
}

describe.each(['C.UTF-8', 'C'])('bash in the locale %s', (locale) => {
  it.each([
    'set -x; : "$S" "Bearer $S"; copy=$S',
    'printf "%q\\n" "$S" "before $S after"',
    'declare -p S',
    'set -x; [[ a == "$S" ]] || :',
  ])('%s', (script) => {
    for (const secret of SECRETS) {
      const left = masked(redactorOf(secret), printed(script, secret, locale));
      expect(left).toContain(MASK);
      expect(left).not.toMatch(/[ZQ\d]/);
    }
  });
});

it.for([
  ['base64', 'printf %s "$S" | base64', `^${MASK}\n$`],
  ['base64', 'echo "$S" | base64', `^${MASK}\n$`],
  ['base64', 'printf %s "$S" | base64 | tr +/ -_ | tr -d =', `^${MASK}\n$`],
  ['base64', 'printf user:%s "$S" | base64', `^dXNlcjp${MASK}\n$`],
  ['base64', 'echo "usr:$S" | base64', `^dXNyOl${MASK}\n$`],
  ['base64', 'set -x; : "$(printf %s "$S" | base64)"', `\\+ : \\$?'?${MASK}'?\n$`],
  ['openssl', 'printf me:%s "$S" | openssl base64', `^bWU6${MASK}\n$`],
  ['od', 'printf %s "$S" | od -An -v -tx1 | tr -d " \\n"', `^${MASK}$`],
  ['od', 'printf %s "$S" | od -An -v -tx1 | tr -d " \\n" | tr a-f A-F | fold -w 60', `^${MASK}$`],
])('%s: %s', ([program, script, expected], context) => {
  needProgram(context, program);
  for (const secret of SECRETS) {
    expect(masked(redactorOf(secret), printed(script, secret))).toMatch(new RegExp(expected));
  }
});

describe('in a URL or JSON', () => {
  const strict = (text) =>
    Array.from(Buffer.from(text), (byte) =>
      /[\w.~-]/.test(String.fromCharCode(byte))
        ? String.fromCharCode(byte)
        : `%${byte.toString(16).padStart(2, '0').toUpperCase()}`,
    ).join('');
  const ascii = (text) =>
    JSON.stringify(text).replace(
      /[^ -~]/g,
      (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`,
    );

  it.each(
    Object.entries({
      encodeURIComponent,
      encodeURI,
      form: (text) => new URLSearchParams({ key: text }).toString(),
      strict,
      'strict with +': (text) => strict(text).replaceAll('%20', '+'),
      'lower-case hex': (text) => strict(text).replace(/%../g, (code) => code.toLowerCase()),
      'slashes kept': (text) => text.split('/').map(encodeURIComponent).join('/'),
      'a parsed path': (text) => new URL(`https://example.com/a/${text}/b`).href,
      'a parsed query': (text) => new URL(`https://example.com/?key=${text}&a=b`).href,
      'an encoded and parsed query': (text) =>
        new URL(`https://example.com/?key=${encodeURIComponent(text)}`).href,
      'a password': (text) => Object.assign(new URL('https://me@example.com'), { password: text }).href,
      JSON: (text) => JSON.stringify({ text }),
      'JSON twice': (text) => JSON.stringify(JSON.stringify({ text })),
      'JSON in ASCII': ascii,
      'JSON in ASCII, twice': (text) => ascii(ascii(text)),
      'JSON with capital hex': (text) => ascii(text).replace(/(?<=\\u)..../g, (hex) => hex.toUpperCase()),
      'JSON with escaped slashes': (text) => ascii(text).replaceAll('/', '\\/'),
    }),
  )('%s', (_name, encode) => {
    for (const secret of SECRETS) {
      const left = masked(redactorOf(secret), encode(secret));
      expect(left).toContain(MASK);
      expect(left).not.toMatch(/[ZQ\d]/);
    }
  });

  it('as a host name, and as a whole URL', () => {
    const hook = 'HTTPS://Hooks.Example.com:443/T0/a b';
    const redactor = redactorOf('Tenant-A1B2', hook);
    expect(masked(redactor, new URL('https://Tenant-A1B2.example.com').host)).toBe(`${MASK}.example.com`);
    expect(masked(redactor, new URL(hook).href)).toBe(MASK);
  });
});
