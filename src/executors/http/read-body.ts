import type { IncomingMessage } from 'node:http';
import { pipeline, type Readable } from 'node:stream';
import { constants, createBrotliDecompress, createUnzip } from 'node:zlib';
import { LIMITS } from '../../protocol/limits.js';
import { lastBytes } from '../last-bytes.js';

export interface Body {
  readonly text: string;
  readonly truncated: boolean;
}

/** Reads a response to its end, and keeps the last 1 MiB. It rejects if the response breaks off. */
export async function readBody(response: IncomingMessage): Promise<Body> {
  let chunks: Buffer[] = [];
  let held = 0;
  let total = 0;
  const tail = (): Buffer => Buffer.concat(chunks).subarray(-LIMITS.capturedBytes);
  for await (const chunk of decompressed(response) as AsyncIterable<Buffer>) {
    chunks.push(chunk);
    total += chunk.length;
    held += chunk.length;
    if (held > 2 * LIMITS.capturedBytes) [chunks, held] = [[tail()], LIMITS.capturedBytes];
  }
  const truncated = total > LIMITS.capturedBytes;
  const text = new TextDecoder().decode(truncated ? lastBytes(tail()) : tail());
  return { text: text.replaceAll('\0', '\uFFFD'), truncated };
}

function decompressed(response: IncomingMessage): Readable {
  const encoding = response.headers['content-encoding']?.toLowerCase();
  if (encoding !== 'gzip' && encoding !== 'deflate' && encoding !== 'br') return response;
  // These ways to finish accept an empty body, which the answer to HEAD has whatever its headers say.
  const decoder =
    encoding === 'br'
      ? createBrotliDecompress({ finishFlush: constants.BROTLI_OPERATION_FLUSH })
      : createUnzip({ finishFlush: constants.Z_SYNC_FLUSH });
  // An error destroys the decoder, and so reaches its reader.
  return pipeline(response, decoder, () => {});
}
