import pg from 'pg';

/** One statement on a connection of its own. */
export async function query(url, text, values) {
  const client = new pg.Client(url);
  await client.connect();
  try {
    return (await client.query(text, values)).rows;
  } finally {
    await client.end();
  }
}

export async function count(url, from, values) {
  const [row] = await query(url, `select count(*)::int from ${from}`, values);
  return row.count;
}
