// The PostgreSQL driver. It sends each read or write as one script over a connection pool, and classifies every error
// by whether the write may have been committed.

import pRetry from 'p-retry';
import pg from 'pg';
import {
  type Database,
  type Dialect,
  type SqlQuery,
  type SqlStatement,
  StoreUnavailable,
  type UnavailableKind,
  type WriteOptions,
} from '../database/database.js';
import type { StoreLocation } from '../store-location.js';
import { ChannelBoundClient } from './postgres-channel-binding.js';
import {
  buildReadScript,
  buildWriteScript,
  OTHER_STORE_MARKER,
  type ScriptTarget,
  type SqlScript,
  STATEMENT_TIMEOUT_MS,
} from './postgres-script.js';

const MAX_CONNECTIONS = 10;
const CONNECT_TIMEOUT_MS = 10_000;
/** The SQLSTATEs of a deadlock and a lock timeout. Both roll the transaction back, so a retry is safe. */
const LOCK_FAILURES = ['40P01', '55P03'];
const MAX_LOCK_ATTEMPTS = 20;
/** Half a default lease. A slower reply counts as an interruption, because other workers' lease renewals may be late too. */
const STALL_MS = 1500;

const { builtins } = pg.types;
/** pg returns these types as strings. The store uses them for times, counts and positions, which fit a number. */
const WIDE_NUMBERS: number[] = [builtins.INT8, builtins.NUMERIC];

const NOW = 'CAST(extract(epoch FROM statement_timestamp()) * 1000 AS BIGINT)';

export class PostgresDatabase implements Database {
  readonly dialect: Dialect = {
    name: 'postgres',
    now: NOW,
    realNow: NOW,
    skipLocked: 'FOR UPDATE SKIP LOCKED',
  };
  readonly #pool: pg.Pool;
  readonly #target: ScriptTarget;
  #reachableSince: number | undefined;

  constructor(private readonly location: Extract<StoreLocation, { kind: 'postgres' }>) {
    this.#target = { schema: location.schema };
    const types = new pg.TypeOverrides();
    for (const type of WIDE_NUMBERS) types.setTypeParser(type, Number);
    this.#pool = new pg.Pool({
      connectionString: location.url,
      enableChannelBinding: location.channelBinding !== 'disable',
      Client: location.channelBinding === 'require' ? ChannelBoundClient : pg.Client,
      fallback_application_name: 'evercrew',
      types,
      max: MAX_CONNECTIONS,
      // One connection stays open, so that even an idle worker notices a restart of the server.
      min: 1,
      allowExitOnIdle: true,
      connectionTimeoutMillis: CONNECT_TIMEOUT_MS,
      keepAlive: true,
      keepAliveInitialDelayMillis: 10_000,
    });
    // A broken connection emits `error` whether it is idle or in use, and an unhandled `error` event ends the process.
    const onConnectionError = (): void => {
      this.#reachableSince = undefined;
    };
    this.#pool.on('error', onConnectionError).on('connect', (client) => client.on('error', onConnectionError));
  }

  read<Row>(...statement: SqlQuery): Promise<Row[]> {
    return this.#runScript(buildReadScript(this.#target, statement));
  }

  async write<Row>(statements: SqlStatement[], options: WriteOptions = {}): Promise<Row[]> {
    const script = buildWriteScript(this.#target, statements, options);
    return pRetry(() => this.#runScript<Row>(script, options.noTimeout), {
      retries: MAX_LOCK_ATTEMPTS - 1,
      minTimeout: 0,
      shouldRetry: ({ error: { cause } }) =>
        cause instanceof pg.DatabaseError && LOCK_FAILURES.includes(cause.code ?? ''),
    });
  }

  async pinStoreId(id: string): Promise<void> {
    this.#target.id = id;
  }

  getReachableMs(): number {
    return this.#reachableSince === undefined ? 0 : performance.now() - this.#reachableSince;
  }

  close(): void {
    if (!this.#pool.ending) void this.#pool.end();
  }

  async #runScript<Row>({ text, resultIndex }: SqlScript, noTimeout = false): Promise<Row[]> {
    if (this.#pool.ending) throw new StoreUnavailable('The store is closed.', 'final');
    const startedAt = performance.now();
    let client: pg.PoolClient | undefined;
    try {
      client = await this.#pool.connect();
      // The client needs its own timeout, because the server's is no help when the network drops packets.
      const query = { text, query_timeout: noTimeout ? undefined : STATEMENT_TIMEOUT_MS + 5000 };
      const results = (await client.query(query)) as unknown as pg.QueryResult[];
      client.release();
      if (!noTimeout && performance.now() - startedAt > STALL_MS) this.#reachableSince = undefined;
      this.#reachableSince ??= performance.now();
      return (results[resultIndex]?.rows ?? []) as Row[];
    } catch (error) {
      // The connection is destroyed, because after a failover it may lead to a server that has become a standby.
      client?.release(true);
      const missingStore = this.#target.id === undefined ? undefined : describeMissingStore(error);
      const kind = client && missingStore === undefined ? classifyError(error) : 'unreachable';
      if (kind !== 'refused') this.#reachableSince = undefined;
      const message = `The store at ${this.location.redacted} cannot be used: ${missingStore ?? describeError(error)}.`;
      throw new StoreUnavailable(message, kind, { cause: error });
    }
  }
}

/** Describes what happened to the store, if the error shows that the schema no longer holds it. */
function describeMissingStore(error: unknown): string | undefined {
  if (!(error instanceof pg.DatabaseError)) return undefined;
  if (error.message.includes(OTHER_STORE_MARKER))
    return 'its schema holds another store than before. Restore the right one';
  // The server's messages may be in any language, with any style of quotes, so only the table's name is matched.
  if (error.code !== '42P01' || !/\bstore\b/.test(error.message)) return undefined;
  return 'its schema has been dropped or renamed, or this role may not use it. Restore it';
}

/** Only an ordinary SQL error proves a rollback. A connection, shutdown or system error may come after the commit. */
function classifyError(error: unknown): UnavailableKind {
  return error instanceof pg.DatabaseError && !/^(08|57P|58|XX)/.test(error.code ?? '08') ? 'refused' : 'unanswered';
}

function describeError(error: unknown): string {
  // A host name with several addresses fails with an AggregateError, which has no message of its own.
  const { message } = (error instanceof AggregateError ? error.errors[0] : error) as Error;
  return /client password must be/.test(message) ? 'the server asks for a password' : message.replace(/\.$/, '');
}
