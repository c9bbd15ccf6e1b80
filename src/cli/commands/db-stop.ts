import { dataDirOf } from '../../persistence/private-postgres/data-dir.js';
import { stopPrivatePostgres } from '../../persistence/private-postgres/server.js';
import { screen } from '../display/screen.js';
import { EXIT } from '../exit-codes.js';

export default async function dbStop(): Promise<number> {
  const wasRunning = await stopPrivatePostgres(dataDirOf(process.env));
  screen.print(wasRunning ? 'Stopped the private Postgres.' : 'The private Postgres is not running.');
  return EXIT.completed;
}
