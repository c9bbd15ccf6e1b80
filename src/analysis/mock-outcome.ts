import type { Outcome } from '../machines/decision.js';
import { attemptOf } from '../machines/effects.js';
import { isJsonObject, parseJson, textOf, type Json, type JsonObject } from '../protocol/json.js';
import type { Pending } from './stage.js';
import type { Mock } from './test-file.js';

const PROCESS = { stdout: '', stderr: '', exit_code: 0, truncated: false };
const BLANK: Readonly<Record<string, Json>> = {
  shell: PROCESS,
  ssh: PROCESS,
  http: { status: 200, headers: {}, body: '' },
  copy: { changed: true },
  claude: '',
};

/** The failures that leave a result, and what it then has. */
const FAILED: Readonly<Record<string, JsonObject>> = {
  exit_code: { exit_code: 1 },
  http_status: { status: 500 },
};

/** What the step's executor would report. A mock need give only the keys of the result that matter to it. */
export function outcomeOf(pending: Pending, mock: Mock): Outcome {
  const { type } = pending.place.step.type;
  const config = pending.launch?.resolved.config ?? {};
  const blank = type === 'set' ? (config.value as Json) : (BLANK[type] ?? {});
  const given = mock.result as Json | undefined;
  const isMerged = type !== 'set' && isJsonObject(blank) && (given === undefined || isJsonObject(given));
  let result: Json | undefined = isMerged
    ? { ...blank, ...FAILED[mock.error ?? ''], ...given }
    : given === undefined
      ? blank
      : given;
  let code = mock.error;
  if (code && given === undefined && !(code in FAILED && type in BLANK)) result = undefined;

  if (!code && isJsonObject(result) && blank === PROCESS) {
    const stdout = textOf(result.stdout ?? '');
    result = { ...result, stdout };
    if (!((config.expect_exit ?? [0]) as Json[]).includes(result.exit_code ?? 0)) code = 'exit_code';
    else if (config.parse === 'json' && !('json' in result)) {
      try {
        result = { ...result, json: parseJson(stdout || '{}') };
      } catch {
        code = 'parse';
      }
    }
  } else if (!code && isJsonObject(result) && type === 'http' && isJsonObject(given) && 'status' in given) {
    const expected = config.expect_status === undefined ? undefined : [config.expect_status].flat();
    if (!(expected?.includes(result.status ?? null) ?? String(result.status).startsWith('2')))
      code = 'http_status';
  }
  return {
    type: 'outcome',
    ...attemptOf(pending),
    result,
    failure: code ? { code, message: `The test made it fail with ${code}.` } : null,
  };
}
