import { randomUUID } from 'node:crypto';
import { readFile, rm, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { sql } from 'kysely';
import { afterAll, beforeAll, beforeEach, describe, expect, it, vi } from 'vitest';
import { openDatabase } from '../../src/persistence/open-database.js';
import { VaultKeyError } from '../../src/persistence/vault/keyring.js';
import { Vault } from '../../src/persistence/vault/vault.js';
import { generateKey, parseKey, seal, unseal } from '../../src/security/sealing.js';
import { createDatabase, dataDirNamed, query } from '../support/database.js';

const [OLD, NEW] = [generateKey(), generateKey()];
let database, db, close;

beforeAll(async () => {
  database = await createDatabase();
  const options = { idleInTransactionMs: 60_000, onError() {} };
  ({ db, close } = await openDatabase({ DATABASE_URL: database.url }, options));
  // Of a run, the vault needs only the id.
  const columns = await run(`select attname from pg_attribute where attrelid = 'playbook_runs'::regclass
    and attnum > 0 and attnotnull and attidentity = '' and attname <> 'id'`);
  await run(`alter table playbook_runs ${columns.map(({ attname }) => `alter ${attname} drop not null`)}`);
});
beforeEach(() => run('delete from playbook_vault; delete from playbook_secrets; delete from playbook_runs'));
afterAll(async () => {
  await close();
  await database.drop();
});

const run = (text: string, values?) => query(database.url, text, values);
const vaultWith = (key?: string, env = {}) =>
  new Vault({ DATABASE_URL: database.url, PLAYBOOK_VAULT_KEY: key, ...env });
const changing = () => vaultWith(NEW, { PLAYBOOK_VAULT_OLD_KEYS: `${generateKey()}, ${OLD}\n` });
const read = async (vault: Vault, ...names: string[]) => [...(await vault.readSecrets(db, names))];
const valuesOf = async (vault: Vault, where) => (await vault.readSealed(db, where)).map(({ value }) => value);

async function createRun(rootRunId?: string, runId = randomUUID()) {
  await run('insert into playbook_runs (id) values ($1)', [runId]);
  return { runId, rootRunId: rootRunId ?? runId };
}

describe('sealing', () => {
  it('opens what the first release stored', async () => {
    const { runId } = await createRun(undefined, '00000000-0000-4000-8000-00000000000a');
    await run(`insert into playbook_secrets (name, sealed) values ('api_key', decode($1, 'base64'))`, [
      'AYeiVYxga+GJs5gkS/iA37sMHid3pdoilgLf7joUqGgTRAXr0hRiUhKUwaDs',
    ]);
    await run(
      `insert into playbook_run_sealed (run_id, root_run_id, slot, sealed) values ($1, $1, 'slot', decode($2, 'base64'))`,
      [runId, 'AYeiVYxga+GJDyu2Mey5Ml0NpRm9sPgMtRSh5gMS9zwsq+0vMiZTVKqIxuqT29xTDdpNUulL+eNAh4P2Dyh5zg=='],
    );
    const vault = vaultWith('AAECAwQFBgcICQoLDA0ODxAREhMUFRYXGBkaGxwdHh8=');
    expect(await read(vault, 'api_key')).toEqual([['api_key', 'hünter2']]);
    expect(await valuesOf(vault, { runId })).toEqual([{ id: 12345678901234567890n }]);
  });

  it('never gives the same bytes twice, and notices any change to them', () => {
    const key = parseKey(OLD);
    const sealed = seal(key, ['a'], 'text');
    expect(seal(key, ['a'], 'text')).not.toEqual(sealed);
    expect(unseal(key, ['a'], sealed)).toBe('text');
    for (let at = 0; at < sealed.length; at++) {
      expect(unseal(key, ['a'], Buffer.from(sealed.with(at, sealed[at] ^ 1)))).toBeUndefined();
      expect(unseal(key, ['a'], sealed.subarray(0, at))).toBeUndefined();
    }
  });

  it('refuses a value that was moved to another row', async () => {
    const vault = vaultWith(OLD);
    const [first, second] = [await createRun(), await createRun()];
    await vault.setSecret(db, 'a', 'value');
    await vault.writeSealed(db, first, [{ slot: 'a', value: 1 }]);
    await run(`update playbook_secrets set name = 'b'`);
    await run('update playbook_run_sealed set run_id = $1', [second.runId]);
    await expect(read(vault, 'b')).rejects.toThrow(/secret b was changed or moved/);
    await expect(valuesOf(vault, { runId: second.runId })).rejects.toThrow(/changed or moved/);
  });
});

describe('values', () => {
  it('come from the environment first, and letter case does not tell them apart', async () => {
    const vault = vaultWith(OLD, { PLAYBOOK_SECRET_A: 'supplied', PLAYBOOK_SECRET_B: '' });
    for (const name of ['a', 'b', '__proto__']) await vault.setSecret(db, name, `stored ${name}`);
    expect(await vault.setSecret(db, 'B', 'other')).toBe(false);
    expect(await read(vault, 'a', 'B', '__proto__', 'none')).toEqual([
      ['a', 'supplied'],
      ['B', 'stored b'],
      ['__proto__', 'stored __proto__'],
    ]);
  });

  it("of a run are read in the order written, and go with the run's row", async () => {
    const vault = vaultWith(OLD);
    const root = await createRun();
    const child = await createRun(root.runId);
    await vault.writeSealed(db, root, [
      { slot: 'a%z', value: 1 },
      { slot: 'ab', value: 2 },
    ]);
    await vault.writeSealed(db, child, [{ slot: 'a%a', value: '\0\uD800' }]);
    await vault.writeSealed(db, root, [
      { slot: 'a%z', value: 3 },
      { slot: 'a%z', value: null },
    ]);
    const { rootRunId } = root;
    expect(await valuesOf(vault, { rootRunId })).toEqual([2, '\0\uD800', null]);
    expect(await valuesOf(vault, { runId: root.runId })).toEqual([2, null]);
    expect(await valuesOf(vault, { rootRunId, slotPrefix: 'a%', except: ['a%z'] })).toEqual(['\0\uD800']);
    await run('delete from playbook_runs where id = $1', [child.runId]);
    expect(await valuesOf(vault, { rootRunId })).toEqual([2, null]);
  });
});

describe('the key', () => {
  it('is needed only to seal or to open something', async () => {
    const keyless = vaultWith(undefined, { PLAYBOOK_SECRET_A: 'supplied' });
    for (const name of ['a', 'b']) await vaultWith(OLD).setSecret(db, name, 'stored');
    expect(await read(keyless, 'a', 'none')).toEqual([['a', 'supplied']]);
    expect(await valuesOf(keyless, await createRun())).toEqual([]);
    await expect(read(keyless, 'b')).rejects.toThrow(/set PLAYBOOK_VAULT_KEY.*openssl rand -base64 32/s);
    await expect(vaultWith('ab'.repeat(32)).requireKey(db)).rejects.toThrow(/32 bytes in base64/);
  });

  it('is the first one used, and any other seals nothing', async () => {
    const tries = await Promise.allSettled(
      ['a', 'b', 'c'].map((name) => vaultWith(generateKey()).setSecret(db, name, 'v')),
    );
    expect(tries.filter(({ reason }) => reason instanceof VaultKeyError)).toHaveLength(2);
    const stray = vaultWith(NEW);
    await expect(stray.writeSealed(db, await createRun(), [{ slot: 'a', value: 1 }])).rejects.toThrow(
      /not this database's/,
    );
    await expect(stray.rotateKey(db, 'admin')).rejects.toThrow(/PLAYBOOK_VAULT_OLD_KEYS/);
    expect(await run('select from playbook_secrets union all select from playbook_run_sealed')).toHaveLength(
      1,
    );

    await run('delete from playbook_secrets');
    expect(await stray.rotateKey(db, 'admin')).toMatchObject({ isNewKey: true, resealed: 0 });
    expect(await stray.setSecret(db, 'a', 'v')).toBe(true);
  });

  it('is generated once, followed through a rotation, and not replaced when it is lost', async () => {
    const env = { PLAYBOOK_DATA_DIR: dataDirNamed() };
    const file = join(env.PLAYBOOK_DATA_DIR, 'vault-key');
    const [server, other] = [new Vault(env), new Vault(env)];
    await Promise.all([server.setSecret(db, 'a', '1'), other.setSecret(db, 'b', '2')]);
    await Promise.all([new Vault(env).rotateKey(db, 'admin'), new Vault(env).rotateKey(db, 'admin')]);
    await server.setSecret(db, 'c', '3');
    const keys = (await readFile(file, 'utf8')).trim().split('\n');
    expect([keys.length, (await stat(file)).mode & 0o777]).toEqual([3, 0o600]);
    for (const vault of [other, vaultWith(keys[0])]) expect(await read(vault, 'a', 'b', 'c')).toHaveLength(3);

    await rm(file);
    await expect(new Vault(env).requireKey(db)).rejects.toThrow(/Restore that file/);
    await expect(stat(file)).rejects.toThrow(/ENOENT/);
  });
});

describe('rotation', () => {
  const entries = Array.from({ length: 120 }, (_, value) => ({ slot: `s${value}`, value }));
  const all = entries.map(({ value }) => value);

  it('waits for a value that is on its way in, and until then the old key seals', async () => {
    const owner = await createRun();
    await vaultWith(OLD).requireKey(db);
    await changing().setSecret(db, 'a', '1');
    expect(await read(vaultWith(OLD), 'a')).toEqual([['a', '1']]);
    let rotation;
    await db.transaction().execute(async (trx) => {
      await vaultWith(OLD).writeSealed(trx, owner, entries);
      rotation = changing().rotateKey(db, 'admin');
      const waiting = `select from pg_stat_activity where datname = current_database() and wait_event = 'advisory'`;
      await vi.waitFor(async () => expect(await run(waiting)).toHaveLength(1), 30_000);
    });
    expect(await rotation).toMatchObject({ isNewKey: true, resealed: 121, problems: [] });
    expect(await valuesOf(vaultWith(NEW), owner)).toEqual(all);
    await expect(vaultWith(OLD).setSecret(db, 'b', '2')).rejects.toThrow(VaultKeyError);
  });

  it('loses nothing when its connection is ended half-way, and another finishes it', async () => {
    const owner = await createRun();
    await vaultWith(OLD).writeSealed(db, owner, entries);
    await run(`create function cut() returns trigger language plpgsql as
        'begin perform pg_terminate_backend(pg_backend_pid()); return new; end';
      create trigger cut before update on playbook_run_sealed for each row when (new.slot = 's70') execute function cut()`);
    await expect(changing().rotateKey(db, 'admin')).rejects.toThrow(/connection/i);
    await run('drop function cut cascade');
    expect(await valuesOf(changing(), owner)).toEqual(all);
    expect(await changing().rotateKey(db, 'admin')).toMatchObject({ isNewKey: false, resealed: 70 });
    expect(await valuesOf(vaultWith(NEW), owner)).toEqual(all);
  });

  it('comes back for a locked row, and reports one that does not open', async () => {
    const owner = await createRun();
    await vaultWith(OLD).writeSealed(db, owner, entries.slice(0, 3));
    await run(`update playbook_run_sealed set sealed = sealed || 'x' where slot = 's1'`);
    let rotation;
    await db.transaction().execute(async (trx) => {
      await sql`select from playbook_run_sealed where slot = 's0' for update`.execute(trx);
      rotation = changing().rotateKey(db, 'admin');
      await vi.waitFor(() => valuesOf(vaultWith(NEW), { ...owner, slotPrefix: 's2' }), 30_000);
    });
    expect(await rotation).toMatchObject({
      resealed: 2,
      problems: [expect.stringContaining('s1 was changed')],
    });
    expect(await valuesOf(vaultWith(NEW), { ...owner, except: ['s1'] })).toEqual([0, 2]);
  });
});
