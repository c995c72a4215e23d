// The interface that the SQLite and PostgreSQL drivers implement, and the error that they throw. The rest of the store
// writes SQL that works on both, with `?` as the placeholder.

/** An array may only be bound after `IN`, as in `key IN ?`. Only SQLite takes bytes. */
export type SqlValue = string | number | null | Uint8Array | readonly string[] | readonly number[];
export type SqlQuery = [sql: string, ...values: SqlValue[]];
export type SqlStatement = SqlQuery & { lock?: string };

/** The SQL fragments that differ between the two databases. */
export interface Dialect {
  name: 'sqlite' | 'postgres';
  /** The time in epoch milliseconds by the database's clock, which is the only clock that all workers share. */
  now: string;
  /** Like `now`, but a test that moves the clock does not move this. Leases and the liveness of workers use it. */
  realNow: string;
  /** Ends a subquery that selects rows to change, so that it skips the rows that another transaction has locked. */
  skipLocked: string;
}

export interface WriteOptions {
  /** For a write that may be lost in a power cut without harm. Only SQLite skips the fsync. */
  skipFsync?: boolean;
  /** No other write may run at the same time. */
  exclusive?: boolean;
  /** The index of the statement whose rows are returned. Default: 0. */
  resultIndex?: number;
  /** Lifts the statement timeout. */
  noTimeout?: boolean;
}

/** Every write is one atomic batch of statements, so no transaction stays open across an `await`. */
export interface Database {
  readonly dialect: Dialect;
  read<Row>(...query: SqlQuery): Promise<Row[]>;
  /** Runs the statements in one transaction, and returns the rows of one of them: by default, the first. */
  write<Row>(statements: SqlStatement[], options?: WriteOptions): Promise<Row[]>;
  /** Makes later reads and writes fail with `StoreUnavailable` whenever the location does not hold this store. */
  pinStoreId(id: string): Promise<void>;
  /** Returns how long this process has been able to reach the database without interruption. */
  getReachableMs(): number;
  close(): void;
}

/**
 * Attaches a named lock to a statement. Transactions that share a lock run one at a time, from start to commit. A
 * statement needs a lock if it depends on rows that it does not change, or assigns a position by which readers page.
 */
export function withLock(lock: string, statement: SqlStatement): SqlStatement {
  return Object.assign(statement, { lock });
}

export type UnavailableKind =
  /** Nothing was executed, because the database is down or does not hold the store. */
  | 'unreachable'
  /** The reply was lost, so a write may have been committed. */
  | 'unanswered'
  /** The database replied with an error. */
  | 'refused'
  /** This process can never use the store again. */
  | 'final';

/** The database could not be read or written. Work that hits this error is retried without using up its attempts. */
export class StoreUnavailable extends Error {
  override name = 'StoreUnavailable';

  constructor(
    message: string,
    readonly kind: UnavailableKind,
    options?: ErrorOptions,
  ) {
    super(message, options);
  }
}
