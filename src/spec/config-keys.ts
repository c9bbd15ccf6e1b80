import { z } from 'zod';
import { LIMITS } from '../protocol/limits.js';
import { durationKey } from './duration.js';
import { canonicalRef } from './reference.js';

const text = z.string().min(1);

/** `kind:id` or `kind:id@hash` in its one true spelling. */
function canonicalEntry(entry: string): string | undefined {
  const [, written = '', hash = ''] = /^([^@]*)(@[0-9a-f]{64})?$/i.exec(entry.trim()) ?? [];
  const ref = canonicalRef(written);
  return ref && ref + hash.toLowerCase();
}

const allowlistEntry = z
  .string({ error: 'must be kind:id or kind:id@hash.\nLeave no space after the colon.' })
  .transform(canonicalEntry)
  .pipe(
    z.string({
      error:
        "must be kind:id or kind:id@hash.\nCheck the kind. A hash is all 64 digits of the playbook's version.",
    }),
  );

export const runtimeConfigKeys = z.strictObject({
  local_execution_enabled: z.boolean().optional(),
  local_execution_allowlist: z.array(allowlistEntry).default([]),
  concurrency: z.int().min(1).max(10_000).default(50),
  // Below a second, an ordinary pause of the process or the database would look like a death.
  lease: durationKey(1_000).default(15_000),
  shutdown_grace: durationKey(0).default(30_000),
  event_retention: durationKey().default(30 * 86_400_000),
  stream_max_lines: z.int().min(1).default(LIMITS.streamLines),
  stream_max_bytes: z.int().min(1).default(LIMITS.streamBytes),
});

export const hostKeys = z.strictObject({
  address: z
    .string()
    .regex(/^[\w:][\w.:%-]*$/, {
      error: 'must be a host name or an IP address.\nThe user and the port have keys of their own.',
    })
    .refine((address) => !/^[^:]*:[^:]*$/.test(address), {
      error: 'must not hold a port.\nPut the port in `port`.',
    })
    .describe(
      'Add `address:`, with its host name or IP address, or take it from your ssh config with `ssh_config: true`.',
    ),
  port: z.int().min(1).max(65_535).default(22),
  user: text.optional(),
  identity_file: text.optional(),
  identity_secret: text.optional(),
  host_key: text.optional(),
  known_hosts: text.optional(),
  jump: text.optional(),
  ssh_config: z.boolean().optional(),
  groups: z.array(text).default([]),
});

export const configKeys = z.strictObject({
  playbooks: text.default('playbooks'),
  pipelines: text.default('pipelines'),
  public_url: z
    .string()
    .refine((url) => /^https?:\/\/[^?#\s]+$/i.test(url) && URL.canParse(url), {
      error: 'must be an http or https URL, with no query.\nWrite it like https://runbooks.example.com.',
    })
    .transform((url) => new URL(url).href.replace(/\/$/, ''))
    .optional(),
  runtime: runtimeConfigKeys.optional(),
  hosts: z.record(z.string(), hostKeys).optional(),
  notifications: z
    .array(z.unknown())
    .max(0, { error: 'is not supported by this version.\nRemove it: nothing would be sent.' })
    .optional(),
});
