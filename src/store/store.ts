// The store is the database, SQLite or PostgreSQL, that all workers share. It holds what Temporal's history should not
// or cannot: receipts, large values, events, spend and memory. Methods named `build...` return SQL statements instead
// of running them, so that a caller can commit several changes atomically with `write`.

import { existsSync } from 'node:fs';
import { mkdir } from 'node:fs/promises';
import { dirname } from 'node:path';
import type { PayloadCodec } from '@temporalio/common';
import { EvercrewError } from '../errors.js';
import { type Clock, SYSTEM_CLOCK } from '../io/clock.js';
import { ActivityRegistry } from './activity-registry.js';
import { type ArtifactHolder, Artifacts, createArtifactCache } from './artifacts.js';
import { type Database, StoreUnavailable } from './database/database.js';
import { migrateStore, readIdentity, type StoreIdentity } from './database/migrations.js';
import { MonitoredDatabase } from './database/monitored-database.js';
import { MIGRATIONS, type Migration } from './database/sql-schema.js';
import { OutageLog } from './database/store-outage.js';
import { UnitOfWork } from './database/unit-of-work.js';
import { DeliveryQueue } from './delivery-queue.js';
import { EventLog } from './event-log.js';
import { Inbox } from './inbox.js';
import { Memories } from './memory/memories.js';
import { Pruning } from './pruning.js';
import { RateLimits } from './rate-limits.js';
import { ReadPages } from './reads/read-pages.js';
import { type LeaseHolder, Receipts } from './receipts.js';
import { Records } from './records.js';
import { RunRegistry } from './run-registry.js';
import { SpendCounters } from './spend-counters.js';
import { StoreCipher } from './store-cipher.js';
import { parseStoreLocation, type StoreLocation } from './store-location.js';
import { TenantData } from './tenant-data.js';
import { TenantQueue } from './tenant-queue.js';
import { Uploads } from './uploads.js';
import { UsageLog } from './usage-log.js';

export interface Store {
  /** A run records this id, so that a worker on another store cannot mistake missing receipts for work not yet done. */
  id: string;
  /** The clock by which the store, and every operation that uses it, tells a run's time. */
  clock: Clock;
  runs: RunRegistry;
  activities: ActivityRegistry;
  artifacts: Artifacts;
  receipts: Receipts;
  records: Records;
  events: EventLog;
  deliveries: DeliveryQueue;
  readPages: ReadPages;
  inbox: Inbox;
  uploads: Uploads;
  usage: UsageLog;
  tenantQueue: TenantQueue;
  spendCounters: SpendCounters;
  rateLimits: RateLimits;
  memories: Memories;
  pruning: Pruning;
  tenantData: TenantData;
  write: Database['write'];
  /** Turns a digest into one that may be shown. In an encrypted store, a reader cannot confirm a guess with it. */
  toOpaqueDigest(digest: string): string;
  /** Returns why this process cannot use the store at the moment, or `undefined` if it can. */
  getCurrentProblem(): string | undefined;
  /** Returns a view of the store for one run. The view records which artifacts the run holds, so pruning keeps them. */
  usedBy(holder: ArtifactHolder, unitOfWork?: UnitOfWork): Store;
  /** A view that is given the unit of work commits its deferred writes with any write of a receipt or a record. */
  createUnitOfWork(): UnitOfWork;
  close(): void;
}

export interface OpenStoreOptions {
  /** For clients: never creates or migrates the store, which only a worker may do. */
  mustExist?: boolean;
  codecs?: readonly PayloadCodec[];
  /** Whether a read waits for the end of an outage instead of failing. */
  retryReads?: boolean;
  /** Receives the messages about the start and end of an outage. Default: the worker's log. */
  onOutage?: (message: string) => void;
  migrations?: Migration[];
  /** For workers. Without it, nothing renews the lease of a claim. */
  leaseHolder?: LeaseHolder;
  /** Default: the system's clock. */
  clock?: Clock;
  /** Once this aborts, no read or write is made and none returns, as in a process that has died. */
  crashed?: AbortSignal;
}

export async function openStore(pathOrUrl: string, options: OpenStoreOptions = {}): Promise<Store> {
  const {
    mustExist = false,
    codecs = [],
    retryReads = false,
    migrations = MIGRATIONS,
    clock = SYSTEM_CLOCK,
    crashed,
  } = options;
  const location = parseStoreLocation(pathOrUrl);
  let database: Database | undefined;
  try {
    database = await connectDatabase(location, mustExist);
    if (mustExist) assertFormatCurrent(await readIdentity(database), location, migrations.length);
    const { id, format } = await migrateStore(database, location, migrations);
    const cipher = new StoreCipher(codecs);
    await cipher.initialize(database, !mustExist);
    await database.pinStoreId(id);
    const log = new OutageLog(options.onOutage);
    const monitored = new MonitoredDatabase(database, { location, format, log, retryReads, clock, crashed });
    return createStore(id, monitored, cipher, log, clock, options.leaseHolder);
  } catch (cause) {
    database?.close();
    if (cause instanceof EvercrewError) throw cause;
    const { message } = cause as Error;
    const problem =
      cause instanceof StoreUnavailable ? message : `Cannot open the store at ${location.redacted}: ${message}.`;
    const remedy =
      location.kind === 'sqlite' ? 'Set EVERCREW_STORE to a writable file.' : 'Check the server, and EVERCREW_STORE.';
    throw new EvercrewError('store_unusable', `${problem} ${remedy}`, { cause });
  }
}

/** The drivers load lazily, so a process loads only the one that it uses. */
async function connectDatabase(location: StoreLocation, mustExist: boolean): Promise<Database> {
  if (location.kind === 'postgres') return new (await import('./drivers/postgres.js')).PostgresDatabase(location);
  if (mustExist && !existsSync(location.path)) throw createMissingError(location);
  await mkdir(dirname(location.path), { recursive: true, mode: 0o700 });
  return new (await import('./drivers/sqlite.js')).SqliteDatabase(location.path);
}

const createMissingError = ({ redacted }: StoreLocation) =>
  new EvercrewError('store_missing', `There is no store at ${redacted}.`);

function assertFormatCurrent(store: StoreIdentity | undefined, location: StoreLocation, format: number): void {
  if (!store) throw createMissingError(location);
  if (store.format >= format) return;
  const message = `The store at ${location.redacted} has format ${store.format}. Start a worker of this Evercrew, which brings it to format ${format}.`;
  throw new EvercrewError('store_too_old', message);
}

function createStore(
  id: string,
  database: Database,
  cipher: StoreCipher,
  log: OutageLog,
  clock: Clock,
  leaseHolder?: LeaseHolder,
): Store {
  const cache = createArtifactCache();
  const events = new EventLog(database, cipher);
  const pruning = new Pruning(database, cipher);
  const shared = {
    id,
    clock,
    events,
    activities: new ActivityRegistry(database, cipher),
    deliveries: new DeliveryQueue(database, cipher, events),
    readPages: new ReadPages(database, cipher),
    toOpaqueDigest: (digest: string) => cipher.toRowKey(digest),
    inbox: new Inbox(database, cipher),
    uploads: new Uploads(database, cipher),
    usage: new UsageLog(database, cipher),
    tenantQueue: new TenantQueue(database, cipher),
    spendCounters: new SpendCounters(database),
    rateLimits: new RateLimits(database),
    memories: new Memories(database, cipher),
    pruning,
    tenantData: new TenantData(database, cipher, pruning),
    createUnitOfWork: () => new UnitOfWork(database),
    getCurrentProblem: () => log.problem,
    close: () => database.close(),
  };
  const usedBy = (holder?: ArtifactHolder, view: Database = database): Store => {
    const artifacts = new Artifacts(view, cipher, cache, holder);
    return {
      ...shared,
      artifacts,
      receipts: new Receipts(view, cipher, clock, leaseHolder),
      records: new Records(view, cipher, artifacts),
      runs: new RunRegistry(view, cipher, holder?.run),
      write: (statements, options) => view.write(statements, options),
      usedBy,
    };
  };
  return usedBy();
}
