import { once } from 'node:events';
import { StdioServerTransport } from '@modelcontextprotocol/sdk/server/stdio.js';
import { withConnection } from '../connection.js';
import { EXIT } from '../exit-codes.js';
import { withOwnWorkers } from '../mcp/own-workers.js';
import { createMcpServer } from '../mcp/tools.js';
import type { GlobalOptions } from '../program.js';

export default function mcp({ config }: GlobalOptions): Promise<number> {
  return withConnection({ config, isAgent: true }, async (connection) => {
    const { api, core, signals } = connection;
    const server = createMcpServer(core ? await withOwnWorkers(connection, core, { config }) : api);
    const left = once(process.stdin, 'end', { signal: signals.either }).catch(() => undefined);
    await server.connect(new StdioServerTransport());
    await left;
    await server.close();
    return EXIT.completed;
  });
}
