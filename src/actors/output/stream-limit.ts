interface Amount {
  readonly lines: number;
  readonly bytes: number;
}

export function streamLimitReached(streamed: Amount, limit: Amount): string | undefined {
  if (streamed.lines >= limit.lines) return `${limit.lines} lines (runtime.stream_max_lines)`;
  return streamed.bytes >= limit.bytes ? `${limit.bytes} bytes (runtime.stream_max_bytes)` : undefined;
}
