import { setTimeout as sleep } from 'node:timers/promises';
import Sqlite from 'libsql';
import {
  type Database,
  type Dialect,
  type Query,
  type Statement,
  StoreUnavailable,
  type Value,
  type WriteOptions,
} from './database.js';

/** The driver is synchronous, so it waits only briefly for a lock; longer waits let the event loop run. */
const BLOCKING_WAIT_MS = 20;
const LONGEST_WAIT_MS = 30_000;

/** One writer at a time is all the locking that a write can ask for. */
export class SqliteDatabase implements Database {
  readonly dialect: Dialect = { name: 'sqlite', now: "CAST(unixepoch('subsec') * 1000 AS INTEGER)", unlessTaken: '' };
  #connection: Sqlite.Database | undefined;
  #closed = false;
  #lazy: boolean | undefined;
  readonly #prepared = new Map<string, { statement: Sqlite.Statement; givesRows: boolean }>();

  constructor(private readonly path: string) {}

  read<Row>(...statement: Query): Promise<Row[]> {
    return this.#whenFree((connection) => this.#run<Row>(connection, statement));
  }

  write<Row>(statements: Statement[], { lazy = false }: WriteOptions = {}): Promise<Row[]> {
    return this.#whenFree((connection) => {
      if (lazy !== this.#lazy) connection.exec(`PRAGMA synchronous = ${lazy ? 'NORMAL' : 'FULL'}`);
      this.#lazy = lazy;
      connection.exec('BEGIN IMMEDIATE');
      try {
        const [rows = []] = statements.map((statement) => this.#run<Row>(connection, statement));
        connection.exec('COMMIT');
        return rows;
      } catch (error) {
        if (connection.inTransaction) connection.exec('ROLLBACK');
        throw error;
      }
    });
  }

  steadyFor(): number {
    return Number.POSITIVE_INFINITY;
  }

  close(): void {
    this.#closed = true;
    this.#disconnect();
  }

  #run<Row>(connection: Sqlite.Database, [sql, ...values]: Statement): Row[] {
    let prepared = this.#prepared.get(sql);
    if (prepared === undefined) {
      const statement = connection.prepare(sql.replaceAll('IN ?', 'IN (SELECT value FROM json_each(?))'));
      this.#prepared.set(sql, (prepared = { statement, givesRows: /^\s*SELECT|RETURNING/.test(sql) }));
    }
    if (prepared.givesRows) return prepared.statement.all(values.map(bound)) as Row[];
    prepared.statement.run(values.map(bound));
    return [];
  }

  async #whenFree<Result>(work: (connection: Sqlite.Database) => Result): Promise<Result> {
    const deadline = Date.now() + LONGEST_WAIT_MS;
    for (;;) {
      if (this.#closed) throw new StoreUnavailable('The store is closed.', 'final');
      try {
        return work(this.#connect());
      } catch (error) {
        // After an error this driver can leave a statement open, and then acknowledges writes that it never commits.
        this.#disconnect();
        if (!/database (table )?is locked/.test(String(error)) || Date.now() > deadline) {
          const message = `The store at ${this.path} cannot be used: ${(error as Error).message}.`;
          throw new StoreUnavailable(message, 'refused', { cause: error });
        }
        await sleep(1 + Math.random() * 20);
      }
    }
  }

  #connect(): Sqlite.Database {
    if (this.#connection === undefined) {
      this.#connection = new Sqlite(this.path);
      this.#connection.exec(`PRAGMA busy_timeout = ${BLOCKING_WAIT_MS}; PRAGMA journal_mode = WAL`);
    }
    return this.#connection;
  }

  #disconnect(): void {
    this.#prepared.clear();
    this.#lazy = undefined;
    this.#connection?.close();
    this.#connection = undefined;
  }
}

const bound = (value: Value) => (Array.isArray(value) ? JSON.stringify(value) : value);
