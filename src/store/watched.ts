import {
  type Database,
  type Dialect,
  type Query,
  type Statement,
  StoreUnavailable,
  type WriteOptions,
} from './database.js';
import type { Location } from './location.js';
import { identify, requiringFormat, tooNew } from './migrations.js';
import { isOutage, type OutageLog, outlast } from './outage.js';

interface Watch {
  location: Location;
  format: number;
  log: OutageLog;
  /** Reads wait for the end of an outage. */
  patient: boolean;
}

/** A database in use. It tells of outages, and writes nothing more once a newer Evercrew has changed the format. */
export class WatchedDatabase implements Database {
  readonly dialect: Dialect;

  constructor(
    private readonly database: Database,
    private readonly watch: Watch,
  ) {
    this.dialect = database.dialect;
  }

  read<Row>(...statement: Query): Promise<Row[]> {
    const read = () => this.#observe(this.database.read<Row>(...statement));
    return read().catch((error: unknown) => {
      if (!this.watch.patient || !isOutage(error)) throw error;
      return outlast(read);
    });
  }

  async write<Row>(statements: Statement[], options?: WriteOptions): Promise<Row[]> {
    if (statements.length === 0) return [];
    return this.#observe(this.database.write<Row>([...statements, requiringFormat(this.watch.format)], options));
  }

  steadyFor(): number {
    return this.database.steadyFor();
  }

  close(): void {
    this.database.close();
  }

  async #observe<Result>(work: Promise<Result>): Promise<Result> {
    const { location, format, log } = this.watch;
    try {
      const result = await work;
      log.answered();
      return result;
    } catch (error) {
      if (!(error instanceof StoreUnavailable) || error.trouble === 'final') throw error;
      const found = error.trouble === 'refused' ? await identify(this.database).catch(() => undefined) : undefined;
      const told =
        found && found.format > format ? new StoreUnavailable(tooNew(location, found.format, format), 'final') : error;
      log.failed(told);
      throw told;
    }
  }
}
