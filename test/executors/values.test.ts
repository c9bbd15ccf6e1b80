import { readdirSync } from 'node:fs';
import fc from 'fast-check';
import { afterEach, expect, it, vi } from 'vitest';
import { createContext, failureOf, findingsOf, runShell, scratchDir } from './harness.js';

afterEach(() => vi.unstubAllEnvs());

/** Each prints its value between angle brackets. */
const PLACES = {
  bare: `printf %s '<'§'>'`,
  'in double quotes': 'printf %s "<§>"',
  'in single quotes': `printf %s '<§>'`,
  "in $'…'": String.raw`printf %s $'\x3c§\x3e'`,
  'in $"…"': 'printf %s $"<§>"',
  'in a here-document': `{ cat <<EOF\n<§>\nEOF\n} | chop`,
  'in a quoted here-document': `{ cat <<'EOF'\n<§>\nEOF\n} | chop`,
  'in an indented here-document': `{ cat <<-"THE END"\n\t<§>\n\tTHE END\n} | chop`,
  'in a here-string': `cat <<< '<'§'>' | chop`,
  'after a comment': `# it's §\nprintf %s "<§>" # "§`,
  'in $(…)': `printf %s "$(printf %s "$(printf %s '<§>')")"`,
  'in a here-document in $(…)': `printf %s "$(cat <<'EOF'\n<§>\nEOF\n)"`,
  'in $(…) in a here-document': `{ cat <<EOF\n$(printf %s '<'§'>')\nEOF\n} | chop`,
  'in backticks': "printf %s \"`printf %s '<'§'>'`\"",
  'in nested backticks': 'x=`y=\\`printf %s \'<§>\'\\`; printf %s "$y"`; printf %s "$x"',
  'in <(…)': 'cat <(printf %s "<§>")',
  'in an assignment': 'x=§; printf %s "<$x>"',
  'in an export': 'export X=§; printf %s "<$X>"',
  'in an array': 'list=(§); printf %s "<${list[0]}>"',
  'after a variable': 'empty=; printf %s "<$empty§>"',
  'as a default': 'printf %s "<${absent:-§}>"',
  'as a replacement': 'x=-; printf %s "<${x/-/§}>"',
  'as a pattern': 'x=§§; printf %s "<${x#§}>"',
  'in a case': 'case .§ in .§) printf %s "<§>" ;; esac',
  'in a test': '[[ .§ == .§ ]] && printf %s "<§>"',
  'in a function': 'show() { printf %s "<§>"; }; show other arguments',
};

async function expectLiteralEverywhere(value: string, workDir: string) {
  // `chop` drops the newline that a here-document ends with.
  const script = [`set -u; chop() { printf %s "$(cat)"; }`, ...Object.values(PLACES)].join('\necho ¶\n');
  const { stdout } = await runShell(script, { values: [value], context: createContext({ workDir }).context });
  const printed = stdout.split('¶\n').slice(1);
  const byPlace = (text) => Object.fromEntries(Object.keys(PLACES).map((place, at) => [place, text(at)]));
  expect(byPlace((at) => printed[at])).toEqual(byPlace(() => `<${value}>`));
  expect(readdirSync(workDir)).toEqual([]);
}

it.each(Object.entries(PLACES))('a value may stand %s', (_, script) => {
  expect(findingsOf(script)).toEqual([]);
});

it.each([
  '*',
  "it's",
  '$(touch x)',
  '`touch x`',
  '{{ secrets.x }}',
  '',
  ' a  b\n\n',
  'a\nEOF\n_pb_END\n',
  '${_pb_1}&\\',
])('%j arrives as typed in every place', (value) => expectLiteralEverywhere(value, scratchDir()));

it.each(['C', 'C.UTF-8'])('any text arrives as typed in every place, in the locale %s', async (locale) => {
  vi.stubEnv('LC_ALL', locale);
  const workDir = scratchDir();
  const troublesome = fc.constantFrom(
    ...'\'"\\$`*?[]{}()!#&;|<>~%-= \t\r\n\x01\x1e\x7fé€😀',
    '$(touch x)',
    'EOF',
  );
  const text = fc.string({
    unit: fc.oneof(troublesome, fc.string({ maxLength: 3 })),
    maxLength: 30,
    size: 'max',
  });
  await fc.assert(
    fc.asyncProperty(text, (value) => expectLiteralEverywhere(value, workDir)),
    { seed: 68, numRuns: 20 },
  );
});

it('the rest of a quoted here-document stays as written', async () => {
  const body = '$HOME `id` $(id) \\$ \\\n\\§ $§ "\'';
  const { stdout } = await runShell(`cat <<'A'; cat <<\\B\n${body}\nA\n${body}\nB`, { values: ['v'] });
  expect(stdout).toBe(`${body}\n${body}`.replaceAll('§', 'v'));
});

it.each([
  ['printf "<%s>" § end', ['a b', '*', '', 7, { k: 1 }], '<a b><*><><7><{"k":1}><end>'],
  ['set -u; printf "<%s>" § end', [], '<end>'],
  ['for x in §; do printf "<%s>" "$x"; done', ['a b', 'c'], '<a b><c>'],
  ['list=(§); echo ${#list[@]}', ['a b', 'c'], '2'],
  ['§', ['echo', 'a  b'], 'a  b'],
  [`x=§; echo "$x" "§" '§'`, ['a', 1], '["a",1] ["a",1] ["a",1]'],
  ['[ § ] && printf §', ['-v', 'a[$(echo ran)]', 'x'], '["-v","a[$(echo ran)]","x"]'],
  ['echo § "<§>"', null, ' <>'],
  ['echo $((§ - 1))', 2n ** 60n, '1152921504606846975'],
  ['s=abcdef; [[ § -gt 1 ]] && echo "${s:§:§}"', 2, 'cd'],
  ['for n in §; do echo $((n * 2)); done', [1, -2], '2\n-4'],
])('`%s` with %o', async (script, value, stdout) => {
  expect((await runShell(script, { values: [value] })).stdout).toBe(stdout);
});

it('a value of 200 KB arrives whole, and does not stop other programs from starting', async () => {
  const value = "it's é\n".repeat(25_000) + '.';
  const { stdout } = await runShell('printf %s § | cat', { values: [value] });
  expect(stdout === value).toBe(true);
});

it.each([
  ['echo §', 'a\0b', /NUL/],
  ['echo $((§))', 'a[$(touch x)]', /not a 64-bit integer/],
  ['echo $((§))', 1.5, /not a 64-bit integer/],
  ['echo $((§))', 2n ** 64n, /not a 64-bit integer/],
  ['for n in §; do ((n)); done', [1, 'a[$(touch x)]'], /not a 64-bit integer/],
  ['printf -v § x', 'a[$(touch x)]', /cannot be kept as data/],
])('`%s` with %o is refused before anything runs', async (script, value, message) => {
  const { context } = createContext({ workDir: scratchDir() });
  const error = await failureOf(runShell(`touch ran; ${script}`, { values: [value], context }));
  expect(error).toMatchObject({ code: 'expression', message: expect.stringMatching(message) });
  expect(readdirSync(context.workDir)).toEqual([]);
});
