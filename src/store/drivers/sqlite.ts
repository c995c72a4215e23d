// The SQLite driver, for a store that the processes of one machine share. SQLite allows one writer at a time, which
// satisfies every named lock and the `exclusive` option. Before each use, the driver checks that the store's files are
// still in place.

import Sqlite from 'libsql';
import pRetry from 'p-retry';
import {
  type Database,
  type Dialect,
  type SqlQuery,
  type SqlStatement,
  type SqlValue,
  StoreUnavailable,
  type UnavailableKind,
  type WriteOptions,
} from '../database/database.js';
import { GroupCommit, type GroupedWrite } from './group-commit.js';
import { openExisting, readWriteCount, SqliteFileMonitor } from './sqlite-file-monitor.js';

/** libsql blocks the event loop while it waits for a lock, so it waits only briefly, and longer waits are retries. */
const BUSY_TIMEOUT_MS = 20;
/** Jitter makes each delay up to twice as long. */
const LOCK_RETRY_DELAY_MS = 8;
const LOCK_TIMEOUT_MS = 30_000;

/**
 * Connections whose files were replaced, referenced here so that they are never closed. Closing one would checkpoint
 * our WAL into a foreign file, or release the POSIX locks that a newer connection holds on the same WAL index.
 */
const abandonedConnections: unknown[] = [];

const NOW = "CAST(unixepoch('subsec') * 1000 AS INTEGER)";

export class SqliteDatabase implements Database {
  readonly dialect: Dialect = { name: 'sqlite', now: NOW, realNow: NOW, skipLocked: '' };
  #connection: Sqlite.Database | undefined;
  #monitor: SqliteFileMonitor | undefined;
  #reachableSince: number | undefined = Number.NEGATIVE_INFINITY;
  #closed = false;
  #skipsFsync: boolean | undefined;
  readonly #prepared = new Map<string, { statement: Sqlite.Statement; returnsRows: boolean }>();

  readonly #groupCommit = new GroupCommit(
    (group) => this.#commit(group),
    (error) => error instanceof StoreUnavailable && error.kind === 'refused' && !isLocked(error),
  );

  /**
   * With `followsWriteCount`, each read notes how many fsynced writes the store has had. A connection that makes none of
   * its own can then still tell an older copy of the store.
   */
  constructor(
    private readonly path: string,
    private readonly options: { followsWriteCount?: boolean } = {},
  ) {}

  read<Row>(...statement: SqlQuery): Promise<Row[]> {
    return this.#withConnection((connection) => {
      if (this.options.followsWriteCount && this.#monitor) this.#monitor.writeCount = this.#readWriteCount(connection);
      return this.#runStatement<Row>(connection, statement);
    });
  }

  write<Row>(statements: SqlStatement[], options: WriteOptions = {}): Promise<Row[]> {
    return this.#groupCommit.write(statements, options) as Promise<Row[]>;
  }

  async #commit(group: GroupedWrite[]): Promise<unknown[][]> {
    const skipFsync = group.every(({ options }) => options.skipFsync === true);
    const written = await this.#withConnection((connection) => {
      if (skipFsync !== this.#skipsFsync) connection.exec(`PRAGMA synchronous = ${skipFsync ? 'NORMAL' : 'FULL'}`);
      this.#skipsFsync = skipFsync;
      connection.exec('BEGIN IMMEDIATE');
      try {
        const rows = group.map(({ statements, options: { resultIndex = 0 } }) => {
          const results = statements.map((statement) => this.#runStatement(connection, statement));
          return results[resultIndex] ?? [];
        });
        const writes = skipFsync ? undefined : this.#incrementWriteCount(connection);
        connection.exec('COMMIT');
        if (this.#monitor && writes !== undefined) this.#monitor.writeCount = writes;
        return rows;
      } catch (error) {
        if (connection.inTransaction) connection.exec('ROLLBACK');
        throw error;
      }
    });
    // If the file was deleted during the write, a claim in it is not durable and must not start its effect.
    if (!skipFsync) this.#assertFilesIntact('unanswered');
    return written;
  }

  pinStoreId(id: string): Promise<void> {
    const monitor = new SqliteFileMonitor(this.path, id);
    return this.#withConnection((connection) => {
      if (!monitor.pinCurrentFile()) connection.exec('PRAGMA wal_checkpoint(FULL)');
      // Another connection blocked the checkpoint. This message makes `#withConnection` retry.
      if (!monitor.pinCurrentFile()) throw new Error('database is locked');
      monitor.writeCount = readWriteCount(connection);
      monitor.setConnected(true);
      this.#monitor = monitor;
    });
  }

  getReachableMs(): number {
    return this.#reachableSince === undefined ? 0 : performance.now() - this.#reachableSince;
  }

  close(): void {
    this.#closed = true;
    if (this.#monitor?.isOverwritten) this.#abandonConnection();
    this.#disconnect();
  }

  #readWriteCount(connection: Sqlite.Database): number {
    return this.#runStatement<{ user_version: number }>(connection, ['PRAGMA user_version'])[0]?.user_version ?? 0;
  }

  #incrementWriteCount(connection: Sqlite.Database): number {
    const writes = (this.#readWriteCount(connection) + 1) | 0;
    connection.exec(`PRAGMA user_version = ${writes}`);
    return writes;
  }

  #assertFilesIntact(kind: UnavailableKind): void {
    let problem: string | undefined;
    try {
      problem = this.#monitor?.findProblem(() => {
        this.#abandonConnection();
        return readWriteCount(this.#connect());
      });
      // A checkpoint rescues the commits that only the unlinked WAL holds, so that a restart finds them.
      if (problem !== undefined && this.#monitor?.hasLostWal) this.#connection?.exec('PRAGMA wal_checkpoint(FULL)');
    } catch (error) {
      problem ??= `${(error as Error).message}.`;
    }
    // No lease can be renewed while there is a problem. `Receipts` allows for that through `getReachableMs`.
    this.#reachableSince = problem === undefined ? (this.#reachableSince ?? performance.now()) : undefined;
    if (problem !== undefined) throw new StoreUnavailable(`The store at ${this.path} cannot be used: ${problem}`, kind);
  }

  #runStatement<Row>(connection: Sqlite.Database, [sql, ...values]: SqlStatement): Row[] {
    let prepared = this.#prepared.get(sql);
    if (prepared === undefined) {
      const statement = connection.prepare(sql.replaceAll('IN ?', 'IN (SELECT value FROM json_each(?))'));
      this.#prepared.set(sql, (prepared = { statement, returnsRows: /^\s*(SELECT|PRAGMA)|RETURNING/.test(sql) }));
    }
    if (prepared.returnsRows) return prepared.statement.all(values.map(toBindValue)) as Row[];
    prepared.statement.run(values.map(toBindValue));
    return [];
  }

  /** Runs `work`, and retries it while another process has the database locked. */
  async #withConnection<Result>(work: (connection: Sqlite.Database) => Result): Promise<Result> {
    // Setting up the retries costs as much as a read, and they are rarely needed.
    try {
      return this.#runOnce(work);
    } catch (error) {
      if (!isLocked(error as Error)) throw error;
    }
    return pRetry(() => this.#runOnce(work), {
      retries: Number.POSITIVE_INFINITY,
      maxRetryTime: LOCK_TIMEOUT_MS,
      minTimeout: LOCK_RETRY_DELAY_MS,
      factor: 1,
      randomize: true,
      shouldRetry: ({ error }) => isLocked(error),
    });
  }

  #runOnce<Result>(work: (connection: Sqlite.Database) => Result): Result {
    if (this.#closed) throw new StoreUnavailable('The store is closed.', 'final');
    this.#assertFilesIntact('unreachable');
    try {
      return work(this.#connect());
    } catch (error) {
      // After an error, libsql can leave a statement open, and would then acknowledge writes that it never commits.
      this.#disconnect();
      const message = `The store at ${this.path} cannot be used: ${(error as Error).message}.`;
      throw new StoreUnavailable(message, 'refused', { cause: error });
    }
  }

  #connect(): Sqlite.Database {
    if (this.#connection === undefined) {
      this.#connection = this.#monitor ? openExisting(this.path) : new Sqlite(this.path);
      this.#connection.exec(`PRAGMA busy_timeout = ${BUSY_TIMEOUT_MS}; PRAGMA journal_mode = WAL`);
      this.#monitor?.setConnected(true);
    }
    return this.#connection;
  }

  #abandonConnection(): void {
    abandonedConnections.push(this.#connection);
    this.#connection = undefined;
    this.#disconnect();
  }

  #disconnect(): void {
    this.#monitor?.setConnected(false);
    this.#prepared.clear();
    this.#skipsFsync = undefined;
    this.#connection?.close();
    this.#connection = undefined;
  }
}

const isLocked = ({ cause }: Error): boolean => /database (table )?is locked/.test(String(cause));

const toBindValue = (value: SqlValue) => (Array.isArray(value) ? JSON.stringify(value) : value);
