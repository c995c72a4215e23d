// Finds the frozen runs, opens copies of them, and carries them to their end. The recorder and the tests both do that.
import { existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { brotliDecompressSync } from 'node:zlib';
import { Connection, Client as TemporalClient } from '@temporalio/client';
import { connect } from 'evercrew/client';
import { createWorker } from 'evercrew/worker';
import pg from 'pg';
import { addTimeout } from '../../dist/io/abort.js';
import { resolveEncryption } from '../../dist/security/encryption/encryption-config.js';
import { startDevServer } from '../../dist/temporal/embedded/dev-server.js';
import { getServerFiles } from '../../dist/temporal/embedded/server-files.js';
import { type Call, loadScenarioSet } from './scenario.js';
import { FIXTURE_KEY, FIXTURE_SCHEMA } from './store-fixture.js';

export const FORMATS_FOLDER = fileURLToPath(new URL('.', import.meta.url));
export const RUN_VARIANTS = ['plain-sqlite', 'encrypted-sqlite', 'plain-postgres', 'encrypted-postgres'] as const;
export const TASK_QUEUE = 'frozen';
const FINISH_MS = 360_000;

/** One set of scenarios, frozen on one kind of store. */
export interface Fixture {
  /** Such as `runs-1/core/plain-sqlite`. */
  name: string;
  set: string;
  folder: string;
  onPostgres: boolean;
  /** The encrypted fixtures also demand signed decisions. */
  encrypted: boolean;
}

/** What a scenario came to after the freeze. */
export interface Continuation {
  result: unknown;
  /** The calls that were made, sorted, each with its idempotency key. */
  calls: string[];
}

/** The contents of `expected.json`, by scenario. */
export type Expected = Record<string, { kept?: unknown; callsBefore: string[]; after: Continuation }>;

export interface FrozenHistory {
  workflowId: string;
  history: { events: unknown[] };
}

export function locateFixture(root: string, format: string, set: string, variant: string): Fixture {
  const name = `${format}/${set}/${variant}`;
  const [onPostgres, encrypted] = [variant.endsWith('postgres'), variant.startsWith('encrypted')];
  return { name, set, folder: join(root, name), onPostgres, encrypted };
}

export function listFixtures(): Fixture[] {
  return readdirSync(FORMATS_FOLDER)
    .filter((name) => /^runs-\d+$/.test(name))
    .flatMap((format) =>
      readdirSync(join(FORMATS_FOLDER, format)).flatMap((set) =>
        readdirSync(join(FORMATS_FOLDER, format, set)).map((variant) =>
          locateFixture(FORMATS_FOLDER, format, set, variant),
        ),
      ),
    );
}

const unpack = ({ folder }: Fixture, name: string) => brotliDecompressSync(readFileSync(join(folder, `${name}.br`)));

export const readExpected = ({ folder }: Fixture): Expected =>
  JSON.parse(readFileSync(join(folder, 'expected.json'), 'utf8'));

/** The kind of store makes no difference to a history, so only the SQLite fixtures keep them apart from the database. */
export const hasHistories = ({ folder }: Fixture) => existsSync(join(folder, 'histories.json.br'));
export const readHistories = (fixture: Fixture): FrozenHistory[] =>
  JSON.parse(unpack(fixture, 'histories.json').toString());

export const getEncryptionKeys = ({ encrypted }: Fixture) => (encrypted ? [FIXTURE_KEY] : []);

export const describeCalls = (calls: Call[], scenario: string) =>
  calls
    .filter((call) => call.scenario === scenario)
    .map(({ label, idempotencyKey }) => (idempotencyKey ? `${label} (${idempotencyKey})` : label))
    .sort();

/** Starts a Temporal server in `folder`, and connects to it and to the store. */
export async function openDeployment(fixture: Fixture, folder: string, store: string) {
  const server = await startDevServer({ home: folder, port: 0, ui: false });
  const { address } = server;
  const encryptionKeys = getEncryptionKeys(fixture);
  const settings = { address, namespace: 'default', taskQueue: TASK_QUEUE, folder, store, encryptionKeys };
  const [client, connection] = await Promise.all([
    connect({ ...settings, onProgress() {} }),
    Connection.connect({ address }),
  ]);
  const temporal = new TemporalClient({
    connection,
    dataConverter: resolveEncryption({ encryptionKeys }).dataConverter,
  });
  // Without this, every scenario would wait out its time limit and none would show the server's reason.
  const serverEnded = new AbortController();
  void server.exited.then((how) => {
    const path = getServerFiles(folder).log;
    const log = existsSync(path) ? readFileSync(path, 'utf8').slice(-3000) : '';
    serverEnded.abort(new Error(`The Temporal server ended with ${how}. Its log ends:\n${log}`));
  });
  const close = async () => {
    await Promise.all([client.close(), connection.close()]);
    await server.stop();
  };
  const context = { client, temporal, taskQueue: TASK_QUEUE, signed: fixture.encrypted };
  return { settings, context, close, serverEnded: serverEnded.signal };
}

export type Deployment = Awaited<ReturnType<typeof openDeployment>>;

/** Copies the fixture's Temporal database to `folder` and its store to the location `store`, and opens them. */
export async function restore(fixture: Fixture, folder: string, store: string): Promise<Deployment> {
  const write = (path: string, name: string) => {
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(path, unpack(fixture, name));
  };
  write(getServerFiles(folder).database, 'temporal.db');
  if (fixture.onPostgres) {
    const schema = new URL(store).searchParams.get('schema') ?? '';
    const database = new pg.Client(store);
    await database.connect();
    const dump = unpack(fixture, 'store.sql').toString().replaceAll(FIXTURE_SCHEMA, schema);
    await database.query(dump).finally(() => database.end());
  } else {
    write(store, 'store.db');
  }
  return openDeployment(fixture, folder, store);
}

/** Runs every scenario's `finish` on a worker of the current code. One that throws has its error as its result. */
export async function finishScenarios(
  fixture: Fixture,
  { settings, context, serverEnded }: Deployment,
  before: Record<string, { kept?: unknown }>,
  onFinished: (scenario: string) => void = () => {},
): Promise<Record<string, Continuation>> {
  const { createProject, scenarios } = await loadScenarioSet(fixture.set);
  const calls: Call[] = [];
  const project = createProject({ signed: fixture.encrypted, onCall: async (call) => void calls.push(call) });
  const worker = await createWorker({ ...settings, project, drainFor: '1s' });
  void worker.run();
  const results = await Promise.all(
    Object.entries(scenarios).map(async ([id, { finish }]) => {
      const signal = addTimeout(serverEnded, FINISH_MS);
      const result = await finish({ ...context, id, signal }, before[id]?.kept).catch(async (error: unknown) => {
        serverEnded.throwIfAborted();
        const status = await context.client.get(id).then((run) => run.status(), String);
        return { threw: String(error), status };
      });
      onFinished(id);
      return [id, JSON.parse(JSON.stringify(result))] as const;
    }),
  ).finally(() => worker.shutdown());
  return Object.fromEntries(results.map(([id, result]) => [id, { result, calls: describeCalls(calls, id) }]));
}
