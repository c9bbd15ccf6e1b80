import { readdirSync } from 'node:fs';
import fc from 'fast-check';
import { expect, it, vi } from 'vitest';
import type { Place } from '../place.js';

/** Each prints its value between angle brackets. */
export const PLACES = {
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

export function valueContract({ runShell, scratchDir, kind }: Place) {
  async function expectLiteralEverywhere(value: string, cwd: string, env = {}) {
    // `chop` drops the newline that a here-document ends with.
    const script = [`set -u; chop() { printf %s "$(cat)"; }`, ...Object.values(PLACES)].join('\necho ¶\n');
    const { stdout } = await runShell(script, { values: [value], cwd, env });
    const printed = stdout.split('¶\n').slice(1);
    const byPlace = (text) => Object.fromEntries(Object.keys(PLACES).map((place, at) => [place, text(at)]));
    expect(byPlace((at) => printed[at])).toEqual(byPlace(() => `<${value}>`));
    expect(readdirSync(cwd)).toEqual([]);
  }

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
      fc.asyncProperty(text, (value) => expectLiteralEverywhere(value, workDir, { LC_ALL: locale })),
      { seed: 68, numRuns: kind() === 'local' ? 20 : 3 },
    );
  });

  it('a value of 200 KB arrives whole, and does not stop other programs from starting', async () => {
    const value = "it's é\n".repeat(25_000) + '.';
    const { stdout } = await runShell('printf %s § | cat', { values: [value] });
    expect(stdout === value).toBe(true);
  });
}
