import { setTimeout as sleep } from 'node:timers/promises';
import Sqlite from 'libsql';
import { type Database, type Statement, StoreUnavailable } from './database.js';

/** The driver is synchronous, so it waits only briefly for a lock; longer waits let the event loop run. */
const BLOCKING_WAIT_MS = 20;
const LONGEST_WAIT_MS = 30_000;

export class SqliteDatabase implements Database {
  #connection: Sqlite.Database | undefined;
  #closed = false;
  readonly #prepared = new Map<string, Sqlite.Statement>();

  constructor(private readonly path: string) {}

  read<Row>(...statement: Statement): Promise<Row[]> {
    return this.#whenFree((connection) => this.#run<Row>(connection, statement));
  }

  write<Row>(statements: Statement[], { lazy = false } = {}): Promise<Row[]> {
    return this.#whenFree((connection) => {
      connection.exec(`PRAGMA synchronous = ${lazy ? 'NORMAL' : 'FULL'}; BEGIN IMMEDIATE`);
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

  close(): void {
    this.#closed = true;
    this.#disconnect();
  }

  #run<Row>(connection: Sqlite.Database, [sql, ...values]: Statement): Row[] {
    const prepared = this.#prepared.get(sql) ?? connection.prepare(sql);
    this.#prepared.set(sql, prepared);
    if (/^\s*SELECT|RETURNING/.test(sql)) return prepared.all(values) as Row[];
    prepared.run(values);
    return [];
  }

  async #whenFree<Result>(work: (connection: Sqlite.Database) => Result): Promise<Result> {
    const deadline = Date.now() + LONGEST_WAIT_MS;
    for (;;) {
      if (this.#closed) throw new StoreUnavailable('The store is closed.');
      try {
        return work(this.#connect());
      } catch (error) {
        // After an error this driver can leave a statement open, and then acknowledges writes that it never commits.
        this.#disconnect();
        if (!/database (table )?is locked/.test(String(error)) || Date.now() > deadline) {
          throw new StoreUnavailable(`The store cannot be used: ${(error as Error).message}`, { cause: error });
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
    this.#connection?.close();
    this.#connection = undefined;
  }
}
