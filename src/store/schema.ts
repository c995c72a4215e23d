import { randomUUID } from 'node:crypto';
import { EvercrewError } from '../plan/failure.js';
import type { Database, Statement } from './database.js';

const FORMAT = 1;

const TABLES = [
  'CREATE TABLE IF NOT EXISTS artifacts (digest TEXT PRIMARY KEY, body TEXT NOT NULL)',
  `CREATE TABLE IF NOT EXISTS receipts (
    key TEXT PRIMARY KEY, run TEXT NOT NULL, state TEXT NOT NULL, repeatable INTEGER NOT NULL, owner TEXT NOT NULL,
    lease_until BIGINT NOT NULL, starts INTEGER NOT NULL, started_at BIGINT NOT NULL, try TEXT NOT NULL,
    effect TEXT, body TEXT, settled_by TEXT)`,
  'CREATE INDEX IF NOT EXISTS effects_by_run ON receipts (run) WHERE effect IS NOT NULL',
  `CREATE TABLE IF NOT EXISTS records (
    position INTEGER PRIMARY KEY, key TEXT NOT NULL UNIQUE, run TEXT NOT NULL, kind TEXT NOT NULL, body TEXT NOT NULL)`,
  'CREATE INDEX IF NOT EXISTS records_by_run ON records (run, kind)',
  `CREATE TABLE IF NOT EXISTS events (
    run TEXT NOT NULL, sequence INTEGER NOT NULL, id TEXT NOT NULL UNIQUE, body TEXT NOT NULL,
    due_at BIGINT, PRIMARY KEY (run, sequence))`,
  'CREATE INDEX IF NOT EXISTS events_due ON events (due_at) WHERE due_at IS NOT NULL',
  `CREATE TABLE IF NOT EXISTS ledgers (
    key TEXT PRIMARY KEY, run TEXT NOT NULL, requests INTEGER NOT NULL DEFAULT 0, replies INTEGER NOT NULL DEFAULT 0,
    input_tokens BIGINT NOT NULL DEFAULT 0, output_tokens BIGINT NOT NULL DEFAULT 0,
    cost DOUBLE PRECISION NOT NULL DEFAULT 0, unpriced INTEGER NOT NULL DEFAULT 0)`,
  'CREATE TABLE IF NOT EXISTS rates (bucket TEXT NOT NULL, at BIGINT NOT NULL)',
  'CREATE INDEX IF NOT EXISTS rates_by_bucket ON rates (bucket, at)',
  `CREATE TABLE IF NOT EXISTS chunks (
    position INTEGER PRIMARY KEY AUTOINCREMENT, run TEXT NOT NULL, at BIGINT NOT NULL, body TEXT NOT NULL)`,
  'CREATE INDEX IF NOT EXISTS chunks_by_run ON chunks (run, position)',
  `CREATE TABLE IF NOT EXISTS memories (
    id INTEGER PRIMARY KEY AUTOINCREMENT, key TEXT NOT NULL UNIQUE, shelf TEXT NOT NULL, document TEXT,
    tenant TEXT NOT NULL, agent TEXT NOT NULL, run TEXT NOT NULL, kind TEXT NOT NULL, body TEXT NOT NULL)`,
  'CREATE INDEX IF NOT EXISTS memories_by_shelf ON memories (shelf)',
  'CREATE INDEX IF NOT EXISTS memories_by_run ON memories (run)',
  'CREATE INDEX IF NOT EXISTS memories_by_document ON memories (document) WHERE document IS NOT NULL',
  `CREATE VIRTUAL TABLE IF NOT EXISTS memory_terms USING fts5 (
    terms, content = '', contentless_delete = 1, detail = none, tokenize = ascii)`,
  'CREATE TABLE IF NOT EXISTS memory_keys (sealed INTEGER PRIMARY KEY, body TEXT NOT NULL)',
  'CREATE TABLE IF NOT EXISTS memory_spaces (space TEXT PRIMARY KEY, model TEXT NOT NULL, probe TEXT NOT NULL)',
  `CREATE TABLE IF NOT EXISTS memory_vectors (
    position INTEGER PRIMARY KEY AUTOINCREMENT, entry INTEGER NOT NULL, shelf TEXT NOT NULL, space TEXT NOT NULL,
    body TEXT NOT NULL, UNIQUE (entry, space))`,
  'CREATE INDEX IF NOT EXISTS memory_vectors_by_shelf ON memory_vectors (shelf, space)',
  'CREATE TABLE IF NOT EXISTS memory_removals (only_row INTEGER PRIMARY KEY, count INTEGER NOT NULL)',
];

/** Creates the tables of a new store, and returns the store's identity. Safe when several processes start at once. */
export async function prepare(database: Database, location: string): Promise<string> {
  const identify = async () => (await database.read<{ id: string; format: number }>('SELECT id, format FROM store'))[0];
  let store = await identify().catch(() => undefined);
  if (store === undefined) {
    await database.write([
      ['CREATE TABLE IF NOT EXISTS store (only_row INTEGER PRIMARY KEY, id TEXT NOT NULL, format INTEGER NOT NULL)'],
      ...TABLES.map((sql): Statement => [sql]),
      ['INSERT INTO store VALUES (1, ?, ?) ON CONFLICT DO NOTHING', randomUUID(), FORMAT],
    ]);
    store = await identify();
  }
  if (store?.format !== FORMAT) {
    const message = `The store at ${location} has format ${store?.format}, and this Evercrew reads format ${FORMAT}. Upgrade Evercrew.`;
    throw new EvercrewError('store_too_new', message);
  }
  return store.id;
}
