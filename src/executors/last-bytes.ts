import { LIMITS } from '../protocol/limits.js';

/** As much of the end of an output as a result may hold. The cut is moved past any character that it would split. */
export function lastBytes(bytes: Buffer): Buffer {
  const tail = bytes.subarray(-LIMITS.capturedBytes);
  const firstCharacter = tail.subarray(0, 4).findIndex((byte) => (byte & 0xc0) !== 0x80);
  return tail.subarray(Math.max(firstCharacter, 0));
}
