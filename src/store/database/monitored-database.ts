// Wraps the driver of an open store. The wrapper logs outages, rejects writes once another process has changed the
// store's format, and turns a permanent error into a failure, so that runs do not retry it for ever.

import { EvercrewError, STORE_REJECTED } from '../../errors.js';
import type { Clock } from '../../io/clock.js';
import { warnOperator } from '../../telemetry/log.js';
import { truncate } from '../../text.js';
import type { StoreLocation } from '../store-location.js';
import {
  type Database,
  type Dialect,
  type SqlQuery,
  type SqlStatement,
  StoreUnavailable,
  type WriteOptions,
} from './database.js';
import { buildFormatCheck, describeNewerFormat, readIdentity } from './migrations.js';
import { isPermanentError } from './permanent-errors.js';
import { isStoreOutage, type OutageLog, retryWhileUnavailable } from './store-outage.js';

interface MonitorOptions {
  location: StoreLocation;
  format: number;
  log: OutageLog;
  /** Whether a read waits for the end of an outage instead of failing. */
  retryReads: boolean;
  clock: Clock;
  crashed?: AbortSignal;
}

export class MonitoredDatabase implements Database {
  readonly dialect: Dialect;

  constructor(
    private readonly database: Database,
    private readonly options: MonitorOptions,
  ) {
    const { dialect } = database;
    const { clock } = options;
    this.dialect = {
      ...dialect,
      get now() {
        return clock.offsetMs === 0 ? dialect.now : `(${dialect.now} + ${clock.offsetMs})`;
      },
    };
  }

  read<Row>(...statement: SqlQuery): Promise<Row[]> {
    if (this.options.crashed?.aborted) return new Promise(() => {});
    const read = () => this.#monitor(this.database.read<Row>(...statement));
    return read().catch((error: unknown) => {
      if (!this.options.retryReads || !isStoreOutage(error)) throw error;
      return retryWhileUnavailable(read);
    });
  }

  async write<Row>(statements: SqlStatement[], options?: WriteOptions): Promise<Row[]> {
    if (this.options.crashed?.aborted) return new Promise(() => {});
    if (statements.length === 0) return [];
    return this.#monitor(this.database.write<Row>([...statements, buildFormatCheck(this.options.format)], options));
  }

  pinStoreId(id: string): Promise<void> {
    return this.database.pinStoreId(id);
  }

  getReachableMs(): number {
    return this.database.getReachableMs();
  }

  close(): void {
    this.database.close();
  }

  async #monitor<Result>(work: Promise<Result>): Promise<Result> {
    const { log } = this.options;
    try {
      const result = await work;
      log.recordSuccess();
      return result;
    } catch (error) {
      if (!(error instanceof StoreUnavailable) || error.kind === 'final') throw error;
      const explained = error.kind === 'refused' ? await this.#explainRefusal(error) : error;
      if (explained instanceof StoreUnavailable) log.recordFailure(explained);
      throw explained;
    }
  }

  /** Checks the format first, as another format also causes constraint and column errors that look permanent. */
  async #explainRefusal(error: StoreUnavailable): Promise<Error> {
    const { location, format } = this.options;
    const found = await readIdentity(this.database).catch(() => undefined);
    if (!found) return error;
    if (found.format > format)
      return new StoreUnavailable(describeNewerFormat(location, found.format, format), 'final');
    if (found.format < format) {
      const message = `The store at ${location.redacted} has gone back to format ${found.format}, so it is an older copy. Put the current one back, or restart to go on from the copy.`;
      return new StoreUnavailable(message, 'refused');
    }
    if (!isPermanentError(error.cause)) return error;
    const reason = truncate((error.cause as Error).message, 300);
    const message = `The store at ${location.redacted} rejected a statement, and trying again cannot help: ${reason}.`;
    warnOperator(
      `The store at ${location.redacted} rejected a statement`,
      { code: (error.cause as { code?: string }).code },
      JSON.stringify(reason),
    );
    return new EvercrewError(STORE_REJECTED, message, { cause: error.cause });
  }
}
