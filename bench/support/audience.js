import assert from 'node:assert/strict';
import { once } from 'node:events';
import { get } from 'node:http';
import { createParser } from 'eventsource-parser';

/** Connects one viewer over HTTP. `delays` resolves, at the run's end, to how late each printed time arrived. */
export async function connectViewer(runUrl) {
  const [response] = await once(get(`${runUrl}/events`), 'response');
  assert.equal(response.statusCode, 200);
  const delays = [];
  let lastId = 0;
  const parser = createParser({
    onEvent({ id, event, data }) {
      assert.equal(Number(id), ++lastId, 'A viewer saw a gap or a duplicate.');
      if (event === 'stdout')
        delays.push(performance.timeOrigin + performance.now() - 1000 * JSON.parse(data).line);
    },
  });
  response.setEncoding('utf8').on('data', (text) => parser.feed(text));
  return { delays: once(response, 'end').then(() => delays) };
}
