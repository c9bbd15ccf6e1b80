import type { AnswerRequest } from '../../protocol/api.js';
import { ApiError } from '../../protocol/errors.js';
import { isRuntimeQuestion, repeatingChoice, type Prompt } from '../../protocol/events.js';
import { callToApprove } from '../../protocol/investigation.js';
import { nameOfPlaceholder } from '../../protocol/page.js';
import { namesOfStep } from '../../protocol/step-path.js';
import type { Connection } from '../connection.js';
import { CHANGED_SINCE_SHOWN } from '../display/consequence-text.js';
import { screen } from '../display/screen.js';
import { withUploads } from '../file-values.js';
import { Dismissed } from '../questions/keyboard.js';
import { retryRequest } from './retry-request.js';

/** Where answers come from. */
export interface AnswerSources {
  /** `--answer`, as typed, by step. */
  readonly given?: ReadonlyMap<string, string>;
  /** `--value`, by `nameOfPlaceholder`. */
  readonly values?: ReadonlyMap<string, string>;
  readonly defaults?: boolean | undefined;
  /** A person is at the terminal. */
  readonly interactive: boolean;
}

/**
 * - `done`: it needs nothing more from this process.
 * - `open`: it may still be open, and this process can do no more about it.
 * - `postponed`: the user chose to leave it open.
 */
type Settlement = 'done' | 'open' | 'postponed';

type Reply = Omit<AnswerRequest, 'step_id' | 'prompt_id'>;

/** Answers one run's questions from the command line's flags, and failing that from the terminal. */
export class Answerer {
  readonly #connection: Connection;
  readonly #runId: string;
  readonly #sources: AnswerSources;
  /** The steps that have failed and held. A person who retries one means to give it another answer. */
  readonly #held = new Set<string>();
  /** The steps whose last answer was a `fill` from the flags. */
  readonly #amended = new Set<string>();

  constructor(connection: Connection, runId: string, sources: AnswerSources) {
    this.#connection = connection;
    this.#runId = runId;
    this.#sources = sources;
  }

  /**
   * Flags are written before anything has gone wrong, and are meant for a step's own question. So they never answer
   * one that the runtime asks about that step. A rerun's question has an id of its own, and `confirm` is in the playbook.
   */
  hasFlagFor(prompt: Prompt): boolean {
    const isUnforeseen = isRuntimeQuestion(prompt) && prompt.reason !== 'rerun' && !prompt.confirm;
    if (isUnforeseen || this.#held.has(prompt.step_id)) return false;
    // Nobody had seen a model's command when the flags were written.
    if (callToApprove(prompt)) return this.#givenFor(prompt) === 'reject';
    if (this.#valuesFor(prompt)) return true;
    // A flag was written for the script in the playbook, and not for what someone else has made of it.
    if (prompt.confirm?.amended_by && !this.#amended.has(prompt.step_id)) return false;
    return (
      this.#givenFor(prompt) !== undefined ||
      (this.#sources.defaults === true && prompt.default !== undefined)
    );
  }

  /** `after` is the id of an event at which the prompt was open. */
  async settle(prompt: Prompt, after: number): Promise<Settlement> {
    if (prompt.reason === 'failure') this.#held.add(prompt.step_id);
    if (this.hasFlagFor(prompt)) {
      const { readValue } = await import('../../spec/value-schema.js');
      const [text, values] = [this.#givenFor(prompt), this.#valuesFor(prompt)];
      const reply = values
        ? { value: 'fill', values }
        : text === undefined
          ? {}
          : { value: readValue(prompt.schema, text) };
      if (values) this.#amended.add(prompt.step_id);
      else this.#amended.delete(prompt.step_id);
      const result = await this.#send(prompt, reply);
      if (result !== 'unfit') return result;
    } else if (callToApprove(prompt) && this.#givenFor(prompt) === 'approve')
      screen.note(`--answer does not approve ${prompt.step_id}, since nobody had seen its command.`);
    return this.#sources.interactive ? this.#ask(prompt, after) : 'open';
  }

  /** What `--value` gives of the values that the step still lacks. */
  #valuesFor({ confirm }: Prompt): Record<string, string> | undefined {
    const found = (confirm?.values ?? []).flatMap(({ name, value }) => {
      const text = value === undefined ? this.#sources.values?.get(nameOfPlaceholder(name)) : undefined;
      return text === undefined ? [] : [[name, text]];
    });
    return found.length > 0 ? Object.fromEntries(found) : undefined;
  }

  #givenFor({ step_id }: Prompt): string | undefined {
    return namesOfStep(step_id)
      .map((name) => this.#sources.given?.get(name))
      .find((text) => text !== undefined);
  }

  async #ask(prompt: Prompt, after: number): Promise<Settlement> {
    const { askInformed } = await import('../questions/ask-informed.js');
    const { signals } = this.#connection;
    const over = new AbortController();
    const withdrawn = AbortSignal.any([over.signal, signals.either]);
    // If watching fails, the question stays: the answer itself is still checked against the prompt's id.
    this.#untilClosed(prompt, after, withdrawn).then(
      () => over.abort(),
      () => {},
    );
    try {
      for (;;) {
        const reply = await askInformed(this.#connection, this.#runId, prompt, withdrawn);
        const result = await this.#send(prompt, reply);
        if (result !== 'unfit') return result;
      }
    } catch (error) {
      if (!(error instanceof Dismissed)) throw error;
      if (error.how === 'interrupted') signals.interrupt();
      return error.how === 'postponed' ? 'postponed' : 'done';
    } finally {
      over.abort();
    }
  }

  /** Watches the log separately, so that the main reader can pause at the question without buffering events. */
  async #untilClosed(prompt: Prompt, after: number, signal: AbortSignal): Promise<void> {
    const { api } = this.#connection;
    for await (const event of api.watch(this.#runId, { after, signal })) {
      const closes = event.event === 'step_completed' || event.event === 'input_withdrawn';
      if (closes && event.step_id === prompt.step_id) return;
      if (event.event === 'input_received' && event.prompt_id === prompt.prompt_id && !event.approvals_needed)
        return;
    }
  }

  async #send(prompt: Prompt, typed: Reply): Promise<Settlement | 'unfit'> {
    const { step_id, prompt_id, reason, retry_approval } = prompt;
    const { api, signals } = this.#connection;
    try {
      const reply = { ...typed, value: await withUploads(api, prompt, typed.value) };
      // With the prompt's id, an answer that is sent twice is taken once.
      await retryRequest(signals.either, () => api.answer(this.#runId, { step_id, prompt_id, ...reply }));
      // An approval may need further approvers.
      return reason === 'approval' ? 'open' : 'done';
    } catch (error) {
      if (!(error instanceof ApiError) || error.status >= 500) throw error;
      if (error.code === 'consequences_changed') {
        screen.note(CHANGED_SINCE_SHOWN);
        return 'unfit';
      }
      screen.note(`The answer to ${step_id} was refused: ${error.message}`);
      if (error.code === 'invalid_answer' || error.code === 'too_large') return 'unfit';
      // Someone who may not retry, resume or edit a step may still skip it, or abort.
      const isOneChoice =
        (retry_approval && typed.value === repeatingChoice(prompt)) || typed.script !== undefined;
      return error.code === 'forbidden' && isOneChoice ? 'unfit' : 'open';
    }
  }
}
