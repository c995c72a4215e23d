// `testEnvironment()` gives a test a real Temporal server, store, worker and client, so that only what the test
// names is faked.
import { randomUUID } from 'node:crypto';
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { z } from 'zod';
import type { WorkerOverrides } from '../activities/worker-overrides.js';
import type { ClientContext } from '../client/client-context.js';
import { Client } from '../client/evercrew-client.js';
import { DefinitionError } from '../define/definition-error.js';
import { checkOptions, hasKind, is } from '../define/options/check-options.js';
import { type Embedder, embedderSchema } from '../define/options/memory-options.js';
import type { Project } from '../define/project.js';
import { openClientContext } from '../embedded/connect.js';
import { type ConnectOptions, sharedOptionSchemas } from '../embedded/connect-options.js';
import type { Llm } from '../models/model-types.js';
import { type DevServer, startDevServer } from '../temporal/embedded/dev-server.js';
import type { WorkerOptions } from '../worker.js';
import { type CrashOptions, CrashPoints } from './crash-points.js';
import { ProjectTools } from './project-tools.js';
import { priceScriptedModel, replaceModels } from './replace-models.js';
import { applyReplacement, resolveReplacements, type ToolReplacement } from './replace-tools.js';
import { rerouteTools } from './reroute-tools.js';
import { EnvironmentClock, type TestClock } from './test-clock.js';
import { TestWorker } from './test-worker.js';
import { WorkflowTimers } from './workflow-timers.js';

/** The options of `testEnvironment()`. */
export interface TestEnvironmentOptions
  extends Pick<
    ConnectOptions,
    | 'namespace'
    | 'dataConverter'
    | 'encryptionKeys'
    | 'approverKey'
    | 'folder'
    | 'model'
    | 'onProgress'
    | 'interceptors'
    | 'logger'
    | 'worker'
  > {
  /** A Temporal server to share between tests. Default: a new one in a temporary folder. */
  address?: string;
  /** Is called in place of every model of the project. Its embedders are then left out. Default: the project's models. */
  llm?: Llm;
  /** Is called in place of every embedder of the project. Default: none with `llm`, and otherwise the project's. */
  embedder?: Embedder;
  /** Replaces tools by name. A function stands for `{ run }`. Each tool keeps its schema, effect class and approval. */
  tools?: Readonly<Record<string, ToolReplacement | ToolReplacement['run']>>;
}

/** What `testEnvironment()` returns. */
export interface TestEnvironment {
  /** A client that is connected to the environment's server and task queue. */
  client: Client;
  /** The server's `host:port`. With `address`, `taskQueue` and `store`, a test can add its own workers and clients. */
  address: string;
  /** The task queue that the environment's worker polls. */
  taskQueue: string;
  /** The path of the store's file. */
  store: string;
  /** The time that this environment's runs see. */
  clock: TestClock;
  /**
   * Makes the worker crash at the next call of this tool, or of its undo if the name is `<tool>.undo`. Call it before
   * the run gets there. The promise resolves when the worker has crashed and a new one has taken its place.
   */
  crashWorkerAt(tool: string, options?: CrashOptions): Promise<void>;
  /** Stops the worker and the server, and deletes the temporary folder. */
  close(): Promise<void>;
}

const optionSchemas = {
  ...sharedOptionSchemas,
  llm: is.llm,
  embedder: embedderSchema,
  tools: z.record(z.string(), z.unknown()),
};

/** What Evercrew's own commands add to a test environment. */
export interface EnvironmentSettings {
  overrides?: WorkerOverrides;
  /** The time at which the clock begins, in epoch milliseconds. Default: now. */
  startTime?: number;
}

export async function openEnvironment(
  project: Project,
  options: TestEnvironmentOptions,
  { overrides: ownOverrides, startTime }: EnvironmentSettings = {},
): Promise<{ environment: TestEnvironment; context: ClientContext; clock: EnvironmentClock }> {
  if (!hasKind('project', project)) throw new DefinitionError(['testEnvironment: expected the result of project().']);
  checkOptions('testEnvironment', options, {}, optionSchemas);
  const { llm, embedder, tools = {}, ...connectOptions } = options;
  if (llm !== undefined && options.model !== undefined)
    throw new DefinitionError(['testEnvironment: give "llm" or "model", and not both.']);
  const projectTools = new ProjectTools(project);
  const replacements = await resolveReplacements(tools, projectTools, resolve(options.folder ?? '.'));
  const timers = new WorkflowTimers();
  if (startTime !== undefined) timers.offsetMs = startTime - Date.now();
  const crashPoints = new CrashPoints(projectTools);
  const overrides = {
    ...replaceModels(llm, embedder),
    ...createOverrides(replacements, timers, ownOverrides),
    ...ownOverrides,
  };

  const home = await mkdtemp(join(tmpdir(), 'evercrew-test-'));
  let server: DevServer | undefined;
  let context: ClientContext | undefined;
  let worker: TestWorker | undefined;
  let clock: EnvironmentClock | undefined;
  const close = async () => {
    try {
      clock?.close();
      await context?.close();
    } finally {
      await server?.stop();
      await rm(home, { recursive: true, force: true });
    }
  };

  try {
    const address = options.address ?? (server = await startDevServer({ home, port: 0, ui: false })).address;
    const location = { address, taskQueue: `evercrew-test-${randomUUID()}`, store: join(home, 'store.db') };
    context = await openClientContext(
      {
        ...connectOptions,
        ...location,
        // The TEMPORAL_* variables describe another server, and an API key among them would turn TLS on.
        ...(server && { namespace: 'default', tls: false }),
        project,
        clock: timers,
        onStarting: (id, starting) => clock?.noteStart(id, starting),
      },
      {
        createWorker: (settings, given) =>
          (worker = new TestWorker(settings, { ...given, ...(server && { tls: false }), overrides }, crashPoints)),
      },
    );
    clock = new EnvironmentClock(context, timers, async () => worker?.waitForListeners());
    await context.worker.start(priceScriptedModel(project, llm));
    const environment: TestEnvironment = {
      client: new Client(context),
      ...location,
      clock: { now: clock.now, advance: clock.advance },
      crashWorkerAt: (tool, crashOptions) => crashPoints.add(tool, crashOptions),
      close,
    };
    return { environment, context, clock };
  } catch (error) {
    await close();
    throw error;
  }
}

function createOverrides(
  replacements: ReadonlyMap<string, ToolReplacement>,
  timers: WorkflowTimers,
  ownOverrides: WorkerOverrides | undefined,
): WorkerOptions['overrides'] {
  return {
    clock: timers,
    replaceTool(tool) {
      const replacement = replacements.get(tool.name);
      return replacement && applyReplacement(tool, replacement);
    },
    wrapWorkflow: (workflow, info) =>
      timers.wrap(
        rerouteTools(
          workflow,
          info.taskQueue,
          (name) => replacements.has(name) || ownOverrides?.findToolStandIn !== undefined,
        ),
        info,
      ),
  };
}
