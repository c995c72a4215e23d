// A run as seen from outside its workflow: the arguments that start it, its status, and its result. History and the
// memo hold these types, so field names are fixed.

import type { Json, JsonObject } from '../json/json.js';
import type { CrewPlan } from './crew-plan.js';
import type { RunError } from './failure.js';
import type { FlowPlan } from './flow-plan.js';
import type { BudgetPlan } from './policies.js';
import type { PythonCallRef } from './python-calls.js';
import { type PendingRequest, REQUEST_KINDS, type Verdict } from './requests.js';
import type { Granularity } from './segments.js';
import type { StoredValue } from './stored-value.js';
import type { UndoReport, UndoRequest } from './undo.js';
import type { Spend, SpendCounter, Usage } from './usage.js';

export const DEFAULT_TASK_QUEUE = 'evercrew';
/** The workflow type through which a client without the store reads from it. No flow can have this name. */
export const READER_WORKFLOW_TYPE = 'evercrew:read';
/** The local activity that checks whether a worker can use a run's store. No step can have this name. */
export const STORE_CHECK_ACTIVITY = 'evercrew:store';
/** The longest that a killed worker can delay a workflow. */
export const WORKFLOW_TASK_TIMEOUT = '10s';

export type Plan = FlowPlan | CrewPlan;

/** The name of the run's root flow or crew, with which every source begins. A name holds no slash or bracket. */
export function getRootName({ source }: { source: string }): string {
  return source.split(/[/[]/, 1)[0] ?? '';
}

/** The facts about a run that its children and every activity share. */
export interface RunInfo {
  id: string;
  /** The root workflow's first Temporal run id, which neither continue-as-new nor a reset changes. */
  key: string;
  /** A random token that a signal between the run's workflows must carry. The name is stored, so it is fixed. */
  pass: string;
  /** The id of the store that holds the run's receipts. */
  store: string;
  /** The digest of the root workflow's input. */
  input: string;
  tenant?: string;
  model?: string;
  stream?: boolean;
  /** The spend counters of the root and each child down to this workflow. The name is stored, so it is fixed. */
  ledgers: SpendCounter[];
  /** Absent if nothing was untrusted, and in runs that began on format 1. */
  untrusted?: UntrustedSources;
  /** Absent in runs that began on format 1. They fill only ASCII placeholders, so that their receipts still match. */
  unicodePlaceholders?: true;
  /**
   * Whether the run joins operations and skips empty ones. That changes a workflow's commands, so a run that began
   * without this flag never gains it.
   */
  joinsOperations?: true;
  /** Whether the run writes its memo and search attributes less often. A run that began without it never gains it. */
  savesActions?: true;
  /** Whether the project had `onUnhandledError: 'hold'` when the run began. */
  holdsErrors?: true;
  /** In a child: the error codes that a workflow above it handles, or `true` for all. The child does not hold those. */
  handledAbove?: true | string[];
  /** Whether the run has a place in its tenant's queue, which it must give up when it ends. */
  isQueued?: true;
  /** The project's granularity when the run began. It too decides a workflow's commands. Absent means `call`. */
  granularity?: Granularity;
  /** The `heartbeatTimeout` of the worker on which the run began. Absent if it had the default. */
  heartbeatTimeoutMs?: number;
  /** Whether workers log the run's parts, and its turns can be stopped. A run that began without it never gains it. */
  logsParts?: true;
  /** The name of the Python program that the run executes. */
  pythonProgram?: string;
  /** In a child that runs a call of that program: where the call is described. */
  pythonCall?: PythonCallRef;
}

/** What the definitions declared untrusted when a run began. A later deploy can add sources, but cannot remove any. */
export interface UntrustedSources {
  /** For each flow or crew, the names of its untrusted input fields, or `true` for all of them. */
  inputs: Record<string, true | string[]>;
  /** The untrusted `.receive` steps, as `flow/step`. */
  messages: string[];
}

export interface ForkRequest {
  /** The id of the run to fork. */
  of: string;
  /** The key of the run to fork. */
  key: string;
  /** The step or task to start from. Default: where the run stopped. */
  from?: string;
  /** Changes to a flow's state. */
  state?: JsonObject;
  /** The digest of the earlier run's parsed input. Set if the server no longer has the original input. */
  input?: string;
  /** Whether the earlier run was stopped from outside, and so may not have saved its final checkpoint. */
  interrupted?: boolean;
}

/** A URL that whoever started a run gave for its events. A worker calls it only if the project's `webhooks` allow it. */
export interface RunWebhook {
  url: string;
  /** Narrows the event types that the project allows. */
  events?: string[];
  /** Added to the body of each delivery. */
  fields?: JsonObject;
}

/** A workflow's optional second argument. */
export interface RunArguments {
  version: 1;
  tenant?: string;
  model?: string;
  stream?: boolean;
  budget?: BudgetPlan;
  /** Set for a batch: the input is a list of rows, and the crew runs once for each. */
  each?: { concurrency: number };
  /** Set if a model should score each task's output. */
  score?: { llm?: string };
  /** Whether a person reviews every task. Their comments are saved to memory as advice. */
  train?: boolean;
  webhooks?: RunWebhook[];
  fork?: ForkRequest;
  /** Set for a run that does nothing but undo an earlier one. */
  undo?: UndoRequest;
  /** The number of history events after which a workflow continues as new. Default: 3,000. */
  historyLimit?: number;
  /** Set for a child workflow: its place in the parent's run. `OperationCall` explains the fields. */
  parent?: {
    run: RunInfo;
    key: string;
    epoch: string;
    attempt: string;
    source: string;
    input: StoredValue;
    /** Whether the child is one row of a batch. */
    row?: boolean;
  };
  /** The snapshot to resume from. Set by continue-as-new, and when a suspended child is started again. */
  resume?: StoredValue;
}

/** The output of one task of a crew. */
export interface TaskOutput<Output = unknown> {
  /** The task's name. */
  name: string;
  /** The role of the agent that answered. */
  agent: string;
  /** The answer as text. */
  raw: string;
  /** The parsed value if the task has an output schema, and otherwise the text. */
  output: Output;
  /** Whether the task's condition skipped it. Then `raw` is empty. */
  skipped: boolean;
  /** Model usage by agent role. */
  agents: Record<string, Usage>;
  /** The cost in US dollars, if the prices are known. */
  cost?: number;
  /** A model's score from 1 to 10, if the run was started with scoring. */
  score?: { score: number; reason: string };
}

/** The result of a crew, as a flow's step or a hook receives it. */
export interface CrewResult<Output = unknown> {
  /** The last task output that is not empty. It is parsed if the task has an output schema, and otherwise text. */
  output: Output;
  /** The text of `output`. */
  raw: string;
  /** The output of every task, in the crew's order. */
  tasks: TaskOutput[];
  /** Model usage by agent role, over all tasks. `Planner`, `Guardrail` and the manager have entries of their own. */
  agents: Record<string, Usage>;
  /** Model usage over all tasks. */
  usage: Usage;
}

interface RunSummaryFields extends Spend {
  /** The run's id. */
  id: string;
  /** The name of the `end` step that was reached. */
  outcome?: string;
  /** Set if the run, or a crew or sub-flow in it, was undone. */
  undo?: UndoReport;
  /** A crew's task outputs. */
  tasks?: TaskOutput[];
  /** A crew's model usage by agent role. */
  agents?: Record<string, Usage>;
}

/** How a run ended. */
export type RunResult<Output = unknown> = RunSummaryFields &
  (
    | {
        /** How the run ended. Only a completed run is sure to have an output. */
        status: 'completed';
        /** A crew's last output, or the output of a flow's `end` step. */
        output: Output;
        /** Why the run did not complete. */
        error?: undefined;
      }
    | { status: 'failed' | 'cancelled'; output: Output | null; error: RunError }
  );

/** What a root workflow returns, or puts in the details of its failure. */
export type RunReport = RunResult<Json> & {
  /** The digest of the whole result, if that is too long for history. `output` may then be a preview. */
  artifact?: string;
};

/** A `waiting` run waits for a person, a message, a timer or a deploy, and uses no worker meanwhile. */
export type RunState = 'running' | 'waiting' | 'completed' | 'failed' | 'cancelled';

/** A reason, other than an open request, why a run is not progressing. */
export interface Notice {
  /** Whether the run waits for a message, sleeps, waits for its tenant's other runs, needs an operator, or is about to retry. */
  kind: 'message' | 'sleeping' | 'queued' | 'blocked' | 'retrying';
  /** Where in the run the wait is. */
  source: string;
  /** An explanation for people. */
  reason: string;
}

export const WAIT_KINDS = [...REQUEST_KINDS, 'message', 'sleeping', 'queued', 'blocked'] as const;
/** What a waiting run waits for. */
export type WaitKind = (typeof WAIT_KINDS)[number];

/** Where a run is, and what it waits for. */
export interface RunStatus extends Spend {
  /** The run's id. */
  id: string;
  /** The name of the run's flow, crew or agent. */
  name: string;
  /** Whether the run is running, is waiting or has ended. */
  status: RunState;
  /** The steps or tasks that are in progress. */
  stage: string[];
  /** The open requests, oldest first. */
  pending: PendingRequest[];
  /** Any other reasons why the run is not progressing. */
  notices: Notice[];
  /** What became of the latest signals, oldest first. */
  signals: Verdict[];
  /** The names that `send` may address. */
  receives?: string[];
  /** A flow's state. Long values appear as artifact references. */
  state?: Json;
  /** The run's tenant. */
  tenant?: string;
  /** The name of the `end` step that was reached. */
  outcome?: string;
  /** Why the run did not complete. */
  error?: RunError;
}

/** The part of the status that is kept in the memo `evercrew`, so that a client can read it without a worker. */
export type RunMemo = Pick<RunStatus, 'status' | 'usage' | 'cost' | 'outcome' | 'error' | 'tenant'> & {
  /** The id of the run's store. */
  store?: string;
  /** The digest of a cancelled run's result, if it has more than the memo. A cancelled workflow returns nothing. */
  report?: string;
  /** `waiting` and `stage` are empty unless the run is waiting. */
  waiting: WaitKind[];
  stage: string[];
  pending: Pick<PendingRequest, 'id' | 'kind' | 'digest' | 'source' | 'options' | 'tool' | 'expiresAt'>[];
};
