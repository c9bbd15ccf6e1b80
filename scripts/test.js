import { ensureCompiled } from './set-up/compile.js';
import { ensureDependencies } from './set-up/dependencies.js';
import { ensurePostgres } from './set-up/postgres.js';
import { handOver } from './set-up/run.js';

ensureDependencies();
ensureCompiled();
// The tests kill and drop databases, so they run a Postgres of their own even when DATABASE_URL is set.
await ensurePostgres();

await handOver('node_modules/vitest/vitest.mjs', ['run', ...process.argv.slice(2)]);
