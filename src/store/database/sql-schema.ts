// The store's tables. Existing stores have these table and column names, so the names are fixed, and any change needs a
// new migration. Every `body` column holds JSON, which is encrypted if the store has a codec. An artifact's body
// may also be compressed or split, as `artifact-rows.ts` describes.

import type { Dialect } from './database.js';

/** The statements that take a store from one format to the next. */
export type Migration = (dialect: Dialect) => string[];

/** Keys need only equality. Bytewise collation is the fastest, and a change of locale cannot corrupt its indexes. */
const getKeyType = ({ name }: Dialect): string => (name === 'sqlite' ? 'TEXT' : 'TEXT COLLATE "C"');

/** A serial id is never reused, even after the newest row was deleted. */
const getSerialType = ({ name }: Dialect): string =>
  name === 'sqlite' ? 'INTEGER PRIMARY KEY AUTOINCREMENT' : 'BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY';

function migrateToFormat1(dialect: Dialect): string[] {
  const isSqlite = dialect.name === 'sqlite';
  const serial = getSerialType(dialect);
  const key = `${getKeyType(dialect)} NOT NULL`;
  const clustered = isSqlite ? 'WITHOUT ROWID' : '';
  const terms = isSqlite
    ? [
        `CREATE VIRTUAL TABLE memory_terms USING fts5 (
          terms, content = '', contentless_delete = 1, detail = none, tokenize = ascii)`,
      ]
    : [
        'CREATE TABLE memory_terms (rowid BIGINT PRIMARY KEY, terms TEXT[] COLLATE "C" NOT NULL)',
        // With fastupdate, every search would scan the whole list of pending terms.
        'CREATE INDEX memory_terms_by_term ON memory_terms USING gin (terms) WITH (fastupdate = off)',
      ];
  return [
    // `seal` holds the secret with which `StoreCipher` hashes row keys.
    'CREATE TABLE seal (only_row INTEGER PRIMARY KEY, body TEXT NOT NULL)',
    // A `family` is a run and its forks, named by the key of the first run.
    `CREATE TABLE runs (
      key ${key} PRIMARY KEY, family ${key}, namespace TEXT, seen_at BIGINT NOT NULL,
      pruned INTEGER NOT NULL DEFAULT 0, body TEXT NOT NULL) ${clustered}`,
    'CREATE INDEX runs_by_family ON runs (family)',
    `CREATE TABLE artifacts (digest ${key} PRIMARY KEY, body TEXT NOT NULL)`,
    // A hold says that a run, or a split artifact, needs an artifact. Pruning deletes those that have no hold left.
    `CREATE TABLE holds (digest ${key}, run ${key}, PRIMARY KEY (digest, run)) ${clustered}`,
    'CREATE INDEX holds_by_run ON holds (run)',
    // `try` is the digest of the attempt id. `lasting` marks a receipt under a business key, which pruning keeps.
    `CREATE TABLE receipts (
      key ${key} PRIMARY KEY, run ${key}, state TEXT NOT NULL, repeatable INTEGER NOT NULL, lasting INTEGER NOT NULL,
      owner TEXT NOT NULL, lease_until BIGINT NOT NULL, starts INTEGER NOT NULL, started_at BIGINT NOT NULL,
      try TEXT NOT NULL, settled_by TEXT, effect TEXT, body TEXT)`,
    'CREATE INDEX receipts_by_run ON receipts (run)',
    `CREATE TABLE records (
      position ${isSqlite ? 'INTEGER PRIMARY KEY' : serial}, key ${key} UNIQUE, run ${key}, kind ${key},
      body TEXT NOT NULL)`,
    'CREATE INDEX records_by_run ON records (run, kind)',
    // `due_at` is set while an event has yet to be queued for listeners.
    `CREATE TABLE events (
      run ${key}, sequence INTEGER NOT NULL, id ${key} UNIQUE, due_at BIGINT, body TEXT NOT NULL,
      PRIMARY KEY (run, sequence))`,
    'CREATE INDEX events_due ON events (due_at, sequence) WHERE due_at IS NOT NULL',
    // `ledgers` holds the spend counters. `unpriced` counts the replies whose price is unknown.
    `CREATE TABLE ledgers (
      key ${key} PRIMARY KEY, run ${key}, requests INTEGER NOT NULL DEFAULT 0, replies INTEGER NOT NULL DEFAULT 0,
      input_tokens BIGINT NOT NULL DEFAULT 0, output_tokens BIGINT NOT NULL DEFAULT 0,
      cost DOUBLE PRECISION NOT NULL DEFAULT 0, unpriced INTEGER NOT NULL DEFAULT 0) ${clustered}`,
    'CREATE INDEX ledgers_by_run ON ledgers (run)',
    `CREATE TABLE rates (bucket ${key}, at BIGINT NOT NULL)`,
    'CREATE INDEX rates_by_bucket ON rates (bucket, at)',
    `CREATE TABLE chunks (position ${serial}, run ${key}, at BIGINT NOT NULL, body TEXT NOT NULL)`,
    'CREATE INDEX chunks_by_run ON chunks (run, position)',
    // In the memory tables, `shelf` is the partition.
    `CREATE TABLE memories (
      id ${serial}, key ${key} UNIQUE, shelf ${key}, document TEXT, tenant ${key}, agent ${key}, run ${key},
      kind TEXT NOT NULL, body TEXT NOT NULL)`,
    'CREATE INDEX memories_by_shelf ON memories (shelf)',
    'CREATE INDEX memories_by_run ON memories (run)',
    'CREATE INDEX memories_by_document ON memories (document) WHERE document IS NOT NULL',
    ...terms,
    // The secrets with which `TermIndex` hashes terms. `sealed` is 1 for the encrypted secret.
    'CREATE TABLE memory_keys (sealed INTEGER PRIMARY KEY, body TEXT NOT NULL)',
    `CREATE TABLE memory_spaces (space ${key} PRIMARY KEY, model TEXT NOT NULL, probe TEXT NOT NULL)`,
    `CREATE TABLE memory_vectors (
      position ${serial}, entry BIGINT NOT NULL, shelf ${key}, space ${key}, body TEXT NOT NULL, UNIQUE (entry, space))`,
    'CREATE INDEX memory_vectors_by_shelf ON memory_vectors (shelf, space, position)',
    // Counts deletions, so that workers know when to drop their cached vectors.
    'CREATE TABLE memory_removals (only_row INTEGER PRIMARY KEY, count INTEGER NOT NULL)',
  ];
}

/** Adds audiences, a delivery queue for each listener, and the saved pages of long reads. It rewrites no row. */
function migrateToFormat2(dialect: Dialect): string[] {
  const key = `${getKeyType(dialect)} NOT NULL`;
  return [
    `ALTER TABLE events ADD COLUMN audience ${getKeyType(dialect)}`,
    'DROP INDEX events_due',
    'CREATE INDEX events_due ON events (audience, due_at, sequence) WHERE due_at IS NOT NULL',
    // `listened` is 1 if the audience's project has listeners.
    `CREATE TABLE audiences (key ${key} PRIMARY KEY, listened INTEGER NOT NULL)`,
    // `peers` lists the listeners that the project had when the event was queued.
    `CREATE TABLE deliveries (
      listener ${key}, event ${key}, run ${key}, sequence INTEGER NOT NULL, audience ${key}, peers TEXT NOT NULL,
      due_at BIGINT NOT NULL, attempts INTEGER NOT NULL DEFAULT 0, PRIMARY KEY (listener, event))`,
    'CREATE INDEX deliveries_due ON deliveries (listener, due_at, sequence)',
    'CREATE INDEX deliveries_by_run ON deliveries (run)',
    `CREATE TABLE read_pages (
      snapshot ${key}, start BIGINT NOT NULL, saved_at BIGINT NOT NULL, body TEXT NOT NULL, PRIMARY KEY (snapshot, start))`,
  ];
}

/** Adds the workers' proofs of life and their activities, and names the worker on each claim. It rewrites no row. */
function migrateToFormat3(dialect: Dialect): string[] {
  const key = `${getKeyType(dialect)} NOT NULL`;
  const clustered = dialect.name === 'sqlite' ? 'WITHOUT ROWID' : '';
  return [
    `ALTER TABLE receipts ADD COLUMN worker ${getKeyType(dialect)}`,
    // `renewed_before` is the time of the renewal before the latest.
    `CREATE TABLE workers (
      id ${key} PRIMARY KEY, namespace ${key}, state TEXT NOT NULL, busy INTEGER NOT NULL, timeout_ms INTEGER NOT NULL,
      renewed_at BIGINT NOT NULL, renewed_before BIGINT NOT NULL) ${clustered}`,
    `CREATE TABLE worker_activities (
      worker ${key}, id ${key}, kind TEXT NOT NULL, body TEXT NOT NULL, PRIMARY KEY (worker, id)) ${clustered}`,
  ];
}

/** Adds the inbox, usage, uploads and the tenants' queues. It rewrites no row. Each `tenant` column holds a digest. */
function migrateToFormat4(dialect: Dialect): string[] {
  const key = `${getKeyType(dialect)} NOT NULL`;
  return [
    `ALTER TABLE runs ADD COLUMN tenant ${getKeyType(dialect)}`,
    'ALTER TABLE receipts ADD COLUMN finished_at BIGINT',
    `CREATE TABLE inbox (
      id ${key} PRIMARY KEY, run ${key}, queue ${key}, tenant ${key}, kind TEXT NOT NULL, roles TEXT NOT NULL,
      is_open INTEGER NOT NULL, deadline BIGINT NOT NULL, opened_at BIGINT NOT NULL, changed_at BIGINT NOT NULL,
      body TEXT NOT NULL)`,
    'CREATE INDEX inbox_by_queue ON inbox (queue, deadline, opened_at, id)',
    'CREATE INDEX inbox_by_run ON inbox (run)',
    // Only a worker can decrypt the requests that are open now, so their runs are noted for one to add to the inbox.
    `CREATE TABLE inbox_backfill (run ${key} PRIMARY KEY)`,
    "INSERT INTO inbox_backfill SELECT DISTINCT run FROM records WHERE kind = 'request'",
    // `series` is the digest of a flow's or crew's name and a model.
    `CREATE TABLE model_usage (
      tenant ${key}, minute BIGINT NOT NULL, series ${key}, calls INTEGER NOT NULL, input_tokens BIGINT NOT NULL,
      output_tokens BIGINT NOT NULL, cost DOUBLE PRECISION NOT NULL, unpriced INTEGER NOT NULL, body TEXT NOT NULL,
      PRIMARY KEY (tenant, minute, series)) ${dialect.name === 'sqlite' ? 'WITHOUT ROWID' : ''}`,
    `CREATE TABLE uploads (key ${key} PRIMARY KEY, tenant ${key}, uploaded_at BIGINT NOT NULL, body TEXT NOT NULL)`,
    `CREATE TABLE tenant_queue (
      position ${getSerialType(dialect)}, run ${key} UNIQUE, tenant ${key}, admitted INTEGER NOT NULL,
      checked_at BIGINT NOT NULL, body TEXT NOT NULL)`,
    'CREATE INDEX tenant_queue_by_tenant ON tenant_queue (tenant, position)',
  ];
}

/** A store's format is the number of these migrations that it has had. A released migration is never edited. */
export const MIGRATIONS: Migration[] = [migrateToFormat1, migrateToFormat2, migrateToFormat3, migrateToFormat4];
