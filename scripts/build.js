import { ensureCompiled } from './set-up/compile.js';

ensureCompiled();
