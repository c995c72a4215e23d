// Gives a test a store of its own on either database.
import { randomUUID } from 'node:crypto';
import { readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import pg from 'pg';
import { describe, inject, onTestFinished } from 'vitest';
import { type OpenOptions, openStore } from '../../dist/store/open.js';

export type Kind = 'SQLite' | 'PostgreSQL';

/** Where a store can be made. It goes when the suite ends. */
export function newLocation(kind: Kind): string {
  const name = `test_${randomUUID().replaceAll('-', '')}`;
  return kind === 'SQLite'
    ? join(inject('scratchFolder'), name, 'store.db')
    : `${inject('postgresUrl')}?schema=${name}`;
}

/** A store that is closed when the test ends. */
export async function open(location: string, options?: OpenOptions) {
  const store = await openStore(location, { onOutage() {}, ...options });
  onTestFinished(() => store.close());
  return store;
}

/** All that someone with the file, or with a login, could read. */
export async function contentsOf(location: string): Promise<string> {
  const folder = dirname(location);
  if (!location.startsWith('postgres'))
    return readdirSync(folder)
      .map((name) => readFileSync(join(folder, name), 'latin1'))
      .join();
  return JSON.stringify(await sendSql(location, `SELECT schema_to_xml('${schemaOf(location)}', true, false, '')`));
}

export const schemaOf = (location: string): string => new URL(location).searchParams.get('schema') ?? '';

/** Goes to the PostgreSQL server past the store. */
export async function sendSql(location: string, sql: string): Promise<unknown[]> {
  const client = new pg.Client(location);
  await client.connect();
  return (await client.query(sql).finally(() => client.end())).rows;
}

export const onPostgres = describe.skipIf(inject('postgresUrl') === undefined);

/** The same tests for each database. */
export function onBoth(title: string, tests: (kind: Kind) => void): void {
  describe(`${title}, on SQLite`, () => tests('SQLite'));
  onPostgres(`${title}, on PostgreSQL`, () => tests('PostgreSQL'));
}

export const claim = (owner: string, changes = {}) => ({
  key: 'key',
  run: 'run',
  owner,
  try: 'first',
  repeatable: false,
  ...changes,
});

export const done = (value: unknown) => ({ state: 'done' as const, value });

export const runWith = (...ledgers: { key: string; limits: object }[]) => ({
  id: 'id',
  key: 'run',
  pass: '',
  store: '',
  input: '',
  ledgers,
});

export const eventOf = (id: string) => ({ id, type: 'run.cancelled' as const, source: id, time: 0, payload: {} });

export const times = <Value>(count: number, make: (index: number) => Value): Value[] =>
  Array.from({ length: count }, (_, index) => make(index));
