// The `project()` builder. A project is everything that a worker can run, compiled and checked as a whole.

import { z } from 'zod';
import type { Price } from '../models/model-types.js';
import type { PendingRequest, SignerRule } from '../protocol/requests.js';
import type { RunEvent } from '../protocol/run-events.js';
import type { Approver } from '../security/approvals/signing-policy.js';
import type { Agent } from './agent.js';
import type { Awaitable, ProjectContext, RunFacts } from './call-context.js';
import { buildCatalogue, type Catalogue } from './compile/catalogue.js';
import { addChatFlows } from './compile/chat-flows.js';
import { approverOptionSchemas, checkApprovers } from './compile/check-approvers.js';
import type { Crew } from './crew-definition.js';
import type { AnyFlow } from './flow.js';
import { checkOptions, is } from './options/check-options.js';
import { type Prompts, promptsSchema } from './options/default-prompts.js';
import { type Gate, gateSchema } from './options/gate-options.js';
import { type Hooks, hooksSchema } from './options/hook-options.js';
import { type HttpOptions, httpSchema } from './options/http-options.js';
import { type Embedder, embedderSchema } from './options/memory-options.js';
import type { TenantLimits } from './options/tenant-limits.js';
import { type Webhook, webhooksSchema } from './options/webhook-options.js';
import type { PythonProject } from './python/python-settings.js';

/** What `onRequest` receives. Use it to send a notification. */
export interface RequestAnnouncement {
  /** The id of the run that waits. */
  runId: string;
  /** The run's tenant. */
  tenant?: string;
  /** The request, as it stands now. */
  request: PendingRequest;
  /** The request's page in the console. Absent if the worker does not know `http.consoleUrl`. */
  url?: string;
  /** Absent when the request has just been opened. */
  reason?: 'reminder' | 'escalation';
}

/** The options of `project()`. */
export interface ProjectOptions {
  /** The flows to run. The crews and sub-flows that they use are included. */
  flows?: readonly AnyFlow[];
  /** Crews to run on their own. */
  crews?: readonly Crew[];
  /** Agents to run on their own, each under its `name`, with the input `{ prompt }`. */
  agents?: readonly Agent[];
  /** Called on a worker with every event, at least once. A listener that throws is called again later. */
  listeners?: readonly ((event: RunEvent) => unknown)[];
  /** Called on a worker, at least once, when a request is opened, is due a reminder, or is escalated. */
  onRequest?(announcement: RequestAnnouncement): unknown;
  /** URLs to which a worker posts events, signed as Standard Webhooks, at least once. */
  webhooks?: readonly Webhook[];
  /** Who may call the HTTP API, from where, and how much. */
  http?: HttpOptions;
  /** The people who may decide requests. With this list, every decision must be signed by one of their keys. */
  approvers?: readonly Approver[];
  /** The roles and quorum of tools that set none of their own. */
  approvalDefaults?: SignerRule;
  /** Prices by model string, for models that the built-in list lacks or gets wrong. */
  prices?: Readonly<Record<string, Price>>;
  /** The folder that holds every task's `outputFile`, relative to the project. Default: `output`. */
  outputFolder?: string;
  /** Scans the text that one task passes to another for prompt injection. */
  gate?: Gate;
  /** An embedding model, which adds semantic search to the keyword search of memory and knowledge. */
  embedder?: Embedder;
  /** Overrides Evercrew's built-in prompt templates. */
  prompts?: Partial<Prompts>;
  /** The project's hooks. They run before a crew's hooks and an agent's. */
  hooks?: Hooks;
  /**
   * How much work one Temporal activity does. With `call`, each model call, tool call and step is an activity. With
   * `task`, so is an agent's whole loop and a whole chain of plain steps and routers, which is faster and costs fewer
   * Actions, but shows less in the Web UI. A run keeps the granularity that it began with. Default: `call`.
   */
  granularity?: 'call' | 'task';
  /**
   * What happens when a step or task fails and no label takes the failure. With `hold`, the run stays open and asks a
   * person to retry or to fail it. A run keeps the setting that it began with. Default: `fail`.
   */
  onUnhandledError?: 'fail' | 'hold';
  /**
   * Returns the `context` of a run's steps, tools and hooks, such as a database handle or a tenant's token. A worker
   * calls it before each of them, and stores nothing of it. Default: none.
   */
  context?(run: RunFacts): Awaitable<ProjectContext>;
  /** Returns a tenant's limits. A worker calls it when a run starts and ends, and before each model call. Default: none. */
  tenantLimits?(tenant: string): Awaitable<TenantLimits | undefined>;
}

/** What `project()` returns. A config file exports it as its default. */
export interface Project extends ProjectOptions {
  /** Identifies this definition as a project. */
  readonly kind: 'project';
  /** @internal */
  readonly catalogue: Catalogue;
  /** @internal Set if the project is a Python program. */
  readonly python?: PythonProject;
}

const dollarsSchema = z.number().min(0);
const priceSchema = z.strictObject({
  input: dollarsSchema,
  output: dollarsSchema,
  cacheRead: dollarsSchema.optional(),
  cacheWrite: dollarsSchema.optional(),
});

/** Defines the flows, crews and agents that a worker can run, and validates all of them. */
export function project(options: ProjectOptions): Project {
  checkOptions(
    'project',
    options,
    {},
    {
      flows: z.array(is.definition('flow')),
      crews: z.array(is.definition('crew')),
      agents: z.array(is.definition('agent')),
      listeners: z.array(is.function),
      onRequest: is.function,
      webhooks: webhooksSchema,
      http: httpSchema,
      ...approverOptionSchemas,
      prices: z.record(z.string(), priceSchema),
      outputFolder: is.text,
      gate: gateSchema,
      embedder: embedderSchema,
      prompts: promptsSchema,
      hooks: hooksSchema,
      granularity: z.enum(['call', 'task']),
      onUnhandledError: z.enum(['fail', 'hold']),
      context: is.function,
      tenantLimits: is.function,
    },
  );
  const { flows = [], crews = [], agents = [] } = options;
  const catalogue = buildCatalogue([...flows, ...crews, ...agents]);
  checkApprovers(options, catalogue);
  return Object.freeze({ ...options, kind: 'project', catalogue: addChatFlows(catalogue, agents) });
}
