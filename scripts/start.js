import { isatty } from 'node:tty';
import { BIN, ensureCompiled } from './set-up/compile.js';
import { ensureDependencies } from './set-up/dependencies.js';
import { ensurePostgres } from './set-up/postgres.js';
import { handOver } from './set-up/run.js';

ensureDependencies();
ensureCompiled();
if (!process.env.DATABASE_URL && !process.env.PLAYBOOK_URL) await ensurePostgres();

const unattended = isatty(0) && isatty(1) && process.env.TERM !== 'dumb' ? [] : ['--defaults'];
await handOver(BIN, ['run', 'playbooks/host-health.yaml', ...unattended, ...process.argv.slice(2)]);
