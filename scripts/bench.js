import { ensureCompiled } from './set-up/compile.js';
import { ensureDependencies } from './set-up/dependencies.js';
import { ensurePostgres } from './set-up/postgres.js';
import { handOver } from './set-up/run.js';

ensureDependencies();
ensureDependencies('bench');
ensureCompiled();
await ensurePostgres();

await handOver('bench/main.js', process.argv.slice(2));
