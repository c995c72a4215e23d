export type Value = string | number | null;
export type Statement = [sql: string, ...values: Value[]];

/** What the store needs of a database. Every write is one atomic batch, so no transaction spans an `await`. */
export interface Database {
  read<Row>(...statement: Statement): Promise<Row[]>;
  /**
   * Runs the statements in one transaction, and returns the rows of the first.
   * `lazy`: losing this write in a power cut does no harm, so it need not wait for the disk.
   */
  write<Row>(statements: Statement[], options?: { lazy?: boolean }): Promise<Row[]>;
  close(): void;
}

/** The database could not be read or written. Work that meets this is tried again, and spends no budget. */
export class StoreUnavailable extends Error {
  override name = 'StoreUnavailable';
}
