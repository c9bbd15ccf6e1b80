import { isDeepStrictEqual } from 'node:util';
import { Ajv2020 } from 'ajv/dist/2020.js';
import { sendJson, startWebServer } from './web.js';

const API_KEY = 'sk-ant-stand-in-0123456789abcdef';

/** What the stand-in does with one request. */
interface Turn {
  /** Answers with this status and an error of this type, and no stream. */
  status?: number;
  /** Without `status`, it is sent in mid-stream, after the text. */
  error?: { type: string; message?: string; details?: object };
  headers?: object;
  /** Each piece is one delta. A promise among them holds the stream back until it resolves. */
  text?: string | (string | Promise<unknown>)[];
  /** They follow the text. An `input` that is text is sent as it is, and need not be JSON. */
  calls?: { name: string; input?: object | string }[];
  stopReason?: string;
  /** The model thinks for this many tokens first. If `max_tokens` leaves no more, the reply is cut off there. */
  thinks?: number;
  /** After the text: say nothing more, close the stream cleanly, or drop the connection. */
  breakOff?: 'stall' | 'end' | 'drop';
}

/**
 * The Messages API on loopback, in its wire format. `turnFor` gets each request's JSON, and how many came before.
 * With `continuesOthers` it takes a conversation that another stand-in began, whose calls it cannot vouch for.
 */
export async function startAnthropic(
  turnFor: (request, index: number) => Turn = () => ({ text: 'ok' }),
  { continuesOthers = false } = {},
) {
  const calls = [];
  /** Why each request that broke the API's rules for tools was refused. */
  const faults = [];
  /** By the id of each call that it has made: the reply which held it, and the request that led to that. */
  const issued = new Map();
  const server = await startWebServer(async ({ method, url, headers, body }, response) => {
    const refuse = (status, error, more = {}) => sendJson(response, status, errorBody(error), more);
    if (method !== 'POST' || url !== '/v1/messages') return refuse(404, { type: 'not_found_error' });
    if (headers.authorization !== `Bearer ${API_KEY}`) return refuse(401, { type: 'authentication_error' });
    const request = JSON.parse(body);
    if (!headers['anthropic-version'] || !request.model || !request.max_tokens || !request.stream) {
      return refuse(400, { type: 'invalid_request_error' });
    }
    const fault = faultInToolUse(request, continuesOthers ? undefined : issued);
    if (fault) return (faults.push(fault), refuse(400, { type: 'invalid_request_error', message: fault }));
    const turn = turnFor(request, calls.push(request) - 1);
    if (turn.status) return refuse(turn.status, turn.error, turn.headers);
    response.writeHead(200, { 'content-type': 'text/event-stream', ...turn.headers });
    if (turn.thinks >= request.max_tokens)
      return stream({ thinks: request.max_tokens, stopReason: 'max_tokens' }, request.model, response);
    const uses = (turn.calls ?? []).map((call, at) => ({ id: `toolu_${calls.length}_${at}`, ...call }));
    const signature = `signed-${calls.length}`;
    for (const { id } of uses) issued.set(id, { request, signature: turn.thinks && signature });
    return stream({ ...turn, calls: uses }, request.model, response, signature);
  });
  return { ...server, calls, faults, env: { ANTHROPIC_API_KEY: API_KEY, ANTHROPIC_BASE_URL: server.url } };
}

/** The rules that the API's documentation gives for tools, and for thinking between their calls. */
function faultInToolUse({ tools = [], tool_choice, system, messages }, issued): string | undefined {
  const blocksOf = (message) => (Array.isArray(message?.content) ? message.content : []);
  const idsOf = (message, type, key) =>
    blocksOf(message).flatMap((block) => (block.type === type ? block[key] : []));
  if (new Set(tools.map(({ name }) => name)).size < tools.length) return 'Tool names must be unique.';
  if (tool_choice && (tools.length === 0 || !['auto', 'none'].includes(tool_choice.type)))
    return 'That tool_choice is not possible here.';
  for (const { name, input_schema } of tools) {
    if (!/^[\w-]{1,64}$/.test(name)) return `The tool name ${name} is not valid.`;
    if (input_schema?.type !== 'object' || !new Ajv2020({ strict: false }).validateSchema(input_schema))
      return `The input_schema of ${name} is not JSON Schema for an object.`;
  }
  if (messages.at(-1).role !== 'user') return 'The last message must be from the user.';
  for (const [at, message] of messages.entries()) {
    const blocks = blocksOf(message);
    const [uses, results] = [idsOf(message, 'tool_use', 'id'), idsOf(message, 'tool_result', 'tool_use_id')];
    if (message.role !== (at % 2 ? 'assistant' : 'user') || message.content.length === 0)
      return `Message ${at} is empty or out of turn.`;
    if (String(results) !== String(idsOf(messages[at - 1], 'tool_use', 'id')))
      return `Message ${at} must have one tool_result for each tool_use before it.`;
    if (blocks.slice(0, results.length).some(({ type }) => type !== 'tool_result'))
      return `The results must come first in message ${at}.`;
    if (blocks.some(({ type, text }) => type === 'text' && text.trim() === ''))
      return 'A text block is blank.';
    if (blocks.some(({ type, input }) => type === 'tool_use' && input?.constructor !== Object))
      return 'The input of a tool_use must be an object.';
    if (uses.length === 0 || !issued) continue;
    const { request, signature } = issued.get(uses[0]) ?? {};
    if (!request || tools.length === 0) return `Message ${at} has a call that was never made.`;
    if (signature && !isDeepStrictEqual(blocks[0], { type: 'thinking', thinking: 'Hm.', signature }))
      return `The thinking in message ${at} has been changed.`;
    if (
      !isDeepStrictEqual(
        [request.system, request.tools, request.messages],
        [system, tools, messages.slice(0, at)],
      )
    )
      return `What came before message ${at} has been changed.`;
  }
  return undefined;
}

const errorBody = (error) => ({ type: 'error', error: { message: 'From the stand-in', ...error } });

/** Each reply counts 25 tokens in, and one out for each delta. */
async function stream(
  {
    text = [],
    calls = [],
    stopReason = calls.length > 0 ? 'tool_use' : 'end_turn',
    error,
    breakOff,
    thinks = 0,
  }: Turn,
  model,
  response,
  signature = 'signed',
) {
  const send = (event) =>
    new Promise((sent) => response.write(`event: ${event.type}\ndata: ${JSON.stringify(event)}\n\n`, sent));
  const usage = { input_tokens: 25, output_tokens: 1 };
  const message = {
    id: 'msg_01',
    type: 'message',
    role: 'assistant',
    model,
    content: [],
    stop_reason: null,
    usage,
  };
  await send({ type: 'message_start', message });
  const index = thinks ? 1 : 0;
  if (thinks) {
    await send({ type: 'content_block_start', index: 0, content_block: { type: 'thinking', thinking: '' } });
    await send({ type: 'content_block_delta', index: 0, delta: { type: 'thinking_delta', thinking: 'Hm.' } });
    await send({ type: 'content_block_delta', index: 0, delta: { type: 'signature_delta', signature } });
    await send({ type: 'content_block_stop', index: 0 });
  }
  await send({ type: 'content_block_start', index, content_block: { type: 'text', text: '' } });
  await send({ type: 'ping' });
  let deltas = 0;
  for (const piece of [text].flat()) {
    if (typeof piece !== 'string') {
      await piece;
      continue;
    }
    deltas++;
    await send({ type: 'content_block_delta', index, delta: { type: 'text_delta', text: piece } });
  }
  if (breakOff === 'stall') return;
  if (breakOff === 'drop') return void response.destroy();
  if (error) await send(errorBody(error));
  else if (!breakOff) {
    await send({ type: 'content_block_stop', index });
    for (const [at, { id, name, input = '' }] of calls.entries()) {
      const place = { index: index + 1 + at };
      const json = typeof input === 'string' ? input : JSON.stringify(input);
      await send({
        type: 'content_block_start',
        ...place,
        content_block: { type: 'tool_use', id, name, input: {} },
      });
      for (const partial_json of [json.slice(0, 5), json.slice(5)])
        await send({
          type: 'content_block_delta',
          ...place,
          delta: { type: 'input_json_delta', partial_json },
        });
      await send({ type: 'content_block_stop', ...place });
    }
    const delta = { stop_reason: stopReason, stop_sequence: null };
    const used = { output_tokens: deltas + thinks, output_tokens_details: { thinking_tokens: thinks } };
    await send({ type: 'message_delta', delta, usage: used });
    await send({ type: 'message_stop' });
  }
  response.end();
}
