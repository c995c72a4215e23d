// What one row of the table runs in: a new Temporal server, a new model server, new processes and empty stores.
import assert from 'node:assert/strict';
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { findOrInstallTemporalCli } from '../../dist/temporal/embedded/temporal-cli.js';
import { findPostgres, PostgresServer } from '../../test/support/postgres.js';
import { BENCHMARK_ENV } from '../parity/crewai-side.js';
import { type Model, startModel } from './model.js';
import { type Side, type SideCommand, type SideName, type SideResult, startSide } from './side.js';
import { type DynamicConfig, startTemporalServer, type TemporalServer } from './temporal-server.js';

export interface Setting {
  python: string;
  /** The sides to measure. */
  sides: readonly SideName[];
  /** Scales down the counts of samples and runs. */
  quick: boolean;
}

export interface BenchEnvironment extends Setting {
  folder: string;
  env: NodeJS.ProcessEnv;
  model: Model;
  server: TemporalServer;
  /** Has a side do some work, and checks that it made this many model calls. `client` is Evercrew with no worker. */
  ask(side: SideName | 'client', order: SideCommand, modelCalls?: number): Promise<SideResult>;
  /** Starts a further process of an Evercrew side, on that side's store. Its name is its API key at the model server. */
  addProcess(side: SideName, name: string, role: 'worker' | 'client'): Promise<Side>;
  /** The file or URL of a side's store. */
  locateStore(side: SideName): Promise<string>;
}

interface EnvironmentOptions {
  /** Puts Evercrew's store on PostgreSQL. DBOS always has its own there. */
  postgres?: boolean;
  postgresSettings?: Record<string, string>;
  /** Further variables for the processes of the sides. */
  env?: Record<string, string>;
  /** Replaces settings of the embedded Temporal server, or adds to them. */
  dynamicConfig?: DynamicConfig;
}

type OpenEnvironment = (options?: EnvironmentOptions) => Promise<BenchEnvironment>;
type Defer = (cleanUp: () => unknown) => void;

export const here = (path: string): string => fileURLToPath(new URL(path, import.meta.url));

const SCRIPTS: Record<SideName, string> = {
  Evercrew: 'sides/evercrew.mjs',
  'Evercrew-task': 'sides/evercrew.mjs',
  floor: 'sides/floor.mjs',
  plugin: 'peers/plugin.mjs',
  DBOS: 'peers/dbos.mjs',
  'LangGraph.js': 'peers/langgraph.mjs',
  CrewAI: 'peers/crewai_side.py',
};

/** Lets `work` open as many environments as it needs, and removes them all when it has ended. */
export async function withEnvironments<Result>(
  setting: Setting,
  work: (open: OpenEnvironment) => Promise<Result>,
): Promise<Result> {
  const cleanUps: (() => unknown)[] = [];
  try {
    return await work((options = {}) => openEnvironment(setting, options, (step) => cleanUps.unshift(step)));
  } finally {
    for (const cleanUp of cleanUps) await cleanUp();
  }
}

async function openEnvironment(setting: Setting, options: EnvironmentOptions, defer: Defer): Promise<BenchEnvironment> {
  const folder = await mkdtemp(join(tmpdir(), 'evercrew-bench-'));
  defer(() => rm(folder, { recursive: true, force: true, maxRetries: 5 }));
  const model = await startModel();
  defer(model.close);
  const binary = await findOrInstallTemporalCli({ onProgress: console.error });
  const server = await startTemporalServer(join(folder, 'server'), binary, options.dynamicConfig);
  defer(server.stop);
  const { PATH, NODE_OPTIONS } = process.env;
  const env = { PATH, NODE_OPTIONS, HOME: folder, TEMPORAL_CLI_PATH: binary, ...BENCHMARK_ENV, ...model.env };

  const stores: Partial<Record<SideName, Promise<string>>> = {};
  const createStore = async (side: SideName): Promise<string> => {
    if (!options.postgres && side !== 'DBOS') return join(folder, `${side}.db`);
    const database = await PostgresServer.start(await findPostgres(), options.postgresSettings);
    defer(() => database.remove());
    return database.url;
  };
  const locateStore = (side: SideName) => (stores[side] ??= createStore(side));

  const addProcess: BenchEnvironment['addProcess'] = async (side, name, role) => {
    const program = side === 'CrewAI' ? setting.python : process.execPath;
    const command = [program, here(SCRIPTS[side]), ...(role === 'client' ? ['--client'] : [])];
    const started = startSide(command, join(folder, name), {
      ...env,
      ...options.env,
      OPENAI_API_KEY: name,
      TEMPORAL_ADDRESS: server.address,
      BENCH_STORE: await locateStore(side),
      BENCH_GRANULARITY: side === 'Evercrew-task' ? 'task' : 'call',
    });
    defer(started.stop);
    return started;
  };

  const processes: Record<string, Side> = {};
  const ask: BenchEnvironment['ask'] = async (name, order, modelCalls = 0) => {
    processes[name] ??= await (name === 'client'
      ? addProcess('Evercrew', name, name)
      : addProcess(name, name, 'worker'));
    const before = model.requests();
    const answer = await processes[name].ask(order);
    const made = model.requests() - before;
    if (answer.terminated)
      console.error(`Temporal ended the run of ${name} after ${made} of ${modelCalls} model calls.`);
    else assert.equal(made, name === 'floor' ? 0 : modelCalls, `The model calls of ${name}`);
    return answer;
  };

  return { ...setting, folder, env, model, server, ask, addProcess, locateStore };
}
