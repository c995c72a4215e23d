// The contract between workflows and workers. A workflow does all I/O and runs all user code by calling an operation,
// which runs as an activity. Operation names and the fields of their requests and results are recorded in history, and
// a newer worker must replay that history, so none of them can be renamed. "Format 1", here and elsewhere, means the
// histories and stores of the first release, which all later code must still read.

import type { Json } from '../json/json.js';
import type { CallEnvelope } from './call-envelope.js';
import type { AgentAnswer, AgentPlan, AgentRef, PromptInputs } from './conversation-types.js';
import type { CrewCheckpoint, TaskRecord } from './crew-plan.js';
import type { Failure } from './failure.js';
import type { FlowPosition, FlowState } from './flow-position.js';
import type {
  ItemRecord,
  StateWrites,
  StepFunctionRequest,
  StepResult,
  ToolCallRequest,
  TurnRequest,
  TurnResult,
} from './operation-payloads.js';
import type { Decision, PendingRequest, RequestSpec, RunMessage, Settlement, WaitSpec } from './requests.js';
import type { ForkRequest, Plan, RunReport, RunWebhook, UntrustedSources } from './run-types.js';
import type { SearchAttributeMode } from './search-attributes.js';
import type { Granularity, SegmentProgress, SegmentRequest } from './segments.js';
import type { CallAnswer, CallRoundResult } from './step-calls.js';
import type { StoredValue } from './stored-value.js';
import type { UndoRequest, UndoScope, UndoStep } from './undo.js';
import type { PlanProgress, UpgradeResult } from './upgrade-types.js';
import type { Usage } from './usage.js';

/** Every operation that a workflow can ask of a worker, as a pair of its request and its result. */
export interface Operations {
  // Any run

  /** Returns the deployed plan, the validated input and the starting point. Every workflow calls this first. */
  load: [
    /** `rows` means that the input is a batch. `root` is false in a child workflow. */
    {
      name: string;
      input: StoredValue;
      rows?: boolean;
      fork?: ForkRequest;
      undo?: UndoRequest;
      state?: FlowState;
      root: boolean;
      webhooks?: RunWebhook[];
    },
    {
      plan: Plan;
      /** The id of the worker's store. */
      store: string;
      input: StoredValue;
      inputDigest: string;
      untrusted?: UntrustedSources;
      unicodePlaceholders?: true;
      joinsOperations?: true;
      savesActions?: true;
      logsParts?: true;
      holdsErrors?: true;
      /** The run's tenant has a limit on concurrent runs. */
      isQueued?: true;
      granularity?: Granularity;
      heartbeatTimeoutMs?: number;
      pythonProgram?: string;
      /** The activity types of this flow or crew that the worker has found too slow for a local activity. */
      slowCalls?: string[];
      state?: FlowState;
      /** The number of rows, if the input is a list. */
      count?: number;
      stream?: boolean;
      /** Where a fork of a flow starts. */
      position?: FlowPosition;
      /** The task outputs that a replay of a crew reuses. */
      replay?: Partial<CrewCheckpoint>;
      /** Which search attributes the run may set. The name is stored, so it is fixed. */
      indexing?: SearchAttributeMode;
    },
  ];
  /** Does nothing. It is called to carry an outbox batch when no other operation is there to carry it. */
  record: [Record<string, never>, null];
  /** Cancels the call with the same key, on whichever worker it runs. `execution` is the workflow's Temporal run id. */
  abort: [{ execution: string }, null];
  /** Works out how a workflow's progress maps onto the deployed plan. The workflow applies the change itself. */
  upgrade: [PlanProgress, UpgradeResult];
  /** Offloads a value to the store as an artifact, and returns the reference. The name is stored, so it is fixed. */
  stow: [{ value: Json }, StoredValue];
  /** Loads a value from the store for the workflow, such as the snapshot from which it resumes. */
  fetch: [{ stored: StoredValue }, Json];
  /** Writes the run's final event, and returns its result and spend. `crew` means the output is a `CrewResult`. */
  report: [
    /** `undoOf` is the key of the run that this one has undone. */
    Pick<RunReport, 'status' | 'outcome' | 'error'> & { output: StoredValue; crew?: boolean; undoOf?: string },
    RunReport,
  ];
  /** Asks a person about a failure that no label takes. Returns whether to try again. */
  holdError: [{ subject: string; failure: Failure }, boolean];

  // Tenants

  /** Returns the run's place in its tenant's queue, which is 0 once it may begin. `wake` lists other runs that may. */
  joinQueue: [{ checksRunsAhead: boolean }, { place: number; wake: string[] }];
  /** Gives up the run's place, and returns the ids of the runs that may begin as a result. */
  leaveQueue: [Record<string, never>, string[]];

  // Undo

  /** Lists the effects to undo, newest first, a page at a time. The call for the first page fixes the list. */
  planUndo: [UndoScope & { offset: number }, { steps: UndoStep[]; total: number }];
  /** Reverses one effect, or has a person see to it. Returns whether it is undone. `of` is the id of its run. */
  undo: [{ step: UndoStep; of: string }, boolean];

  // Segments

  /** Runs a segment. `asked` has the calls that need a person, so that the workflow need not make them to find out. */
  segment: [SegmentRequest, SegmentProgress & { asked: { call: OperationCall; ask: RequestSpec }[] }];
  /** Tells the segment with the same key to begin no further call, and to return when those in flight have ended. */
  stopSegment: [Record<string, never>, null];
  /** Returns how far a segment got that was cancelled or has failed. */
  findSegment: [SegmentRequest, SegmentProgress | null];

  // Flows

  /** Runs one of a step's functions. `{ migrate: true }` tells the workflow to migrate the state and call again. */
  step: [StepFunctionRequest, StepResult | CallRoundResult | { migrate: true }];
  /** Migrates a flow's state to the deployed `stateVersion`. */
  migrate: [{ flow: string; state: FlowState }, FlowState];
  /** Runs the merge functions of state fields that were written concurrently. `mine` is the calling step's value. */
  merge: [
    { flow: string; fields: Record<string, { base: StoredValue; current: StoredValue; mine: StoredValue }> },
    StateWrites,
  ];
  /** Returns one item of a fan-out. `done` means that an earlier attempt has already saved the item's result. */
  findItem: [{ key: string; items: StoredValue; index: number }, { item: StoredValue; digest: string; done: boolean }];
  /** Saves the result or failure of one item of a fan-out. The name is stored, so it is fixed. */
  keepItem: [{ key: string; record: ItemRecord }, null];
  /** Gathers a fan-out's saved results in item order. With `rows`, failures are in the same list, as a batch needs. */
  collect: [{ key: string; items: StoredValue; rows?: boolean }, { results: StoredValue; errors: StoredValue }];

  // Requests and messages

  /** Builds a feedback request, with its digest, from a text. The name is stored, so it is fixed. */
  question: [
    /** `shows` holds the state fields that are added to the text in full. */
    { text: StoredValue; options: string[]; freeText: boolean; shows?: StoredValue } & Pick<RequestSpec, 'feedback'>,
    Omit<RequestSpec, 'key' | 'source'>,
  ];
  /** Lets the request's escalation roles decide it too. */
  escalate: [{ spec: RequestSpec }, null];
  /** Registers a wait for a request or message. A repeated call returns the first id, deadline and any settlement. */
  openWait: [
    { spec: WaitSpec; nonce: string; now: number },
    { id: string; deadline?: number; settlement?: Settlement } & Pick<PendingRequest, 'signatures'>,
  ];
  /** Returns the stored settlement of a wait, if there is one. */
  findSettlement: [{ key: string }, Settlement | null];
  /** Checks a proposed ending of a wait, and stores the first valid one as the settlement. */
  settleWait: [
    {
      spec: WaitSpec;
      /** The proposed ending. The name is stored, so it is fixed. */
      offer:
        | { decision: Decision }
        /** `ticket` numbers the signal, to tell a retried activity from a duplicate message. Stored, so it is fixed. */
        | { message: RunMessage; ticket: string }
        | { expired: true }
        /** `look` rechecks whether an unknown outcome has become known. The name is stored, so it is fixed. */
        | { look: true };
    },
    /** `hasOtherEdit` means that an earlier decision settled the wait, with other arguments than the one offered. */
    (
      | { settlement: Settlement; hasOtherEdit?: true }
      | { ignored: string }
      /** The decision counts, but the quorum needs more signatures. Formats 1 to 3 returned only `signedBy`. */
      | ({ signedBy: string[] } & Pick<PendingRequest, 'signatures'>)
    ),
  ];

  // Agents

  /** Resolves an agent, writes its initial prompt as the start of a transcript, and returns the agent's plan. */
  openConversation: [
    /** `brief` holds the `PromptInputs`. The name is stored, so it is fixed. */
    { seat: AgentRef; brief: PromptInputs },
    { agent: AgentPlan; transcript: string; name: string; taint: string[] },
  ];
  /**
   * Runs the handoff gate on a step's result, or on a coworker's answer to the agent in `seat`, and returns the taint
   * to add. The name is stored, so it is fixed.
   */
  screen: [{ from: string; value: StoredValue; seat?: AgentRef }, string[]];
  /**
   * Discards a conversation that went wrong, so that a later attempt starts a new one instead of replaying the recorded
   * replies. The name is stored, so it is fixed.
   */
  spoil: [{ conversation: string }, null];
  /** Appends the additions to the transcript, calls the model once, and parses its reply. */
  turn: [TurnRequest, TurnResult];
  /** Calls a tool for an agent or an action, and enforces the call's approval and receipt. */
  tool: [ToolCallRequest, StoredValue];
  /** Makes a tool's result the agent's final answer, for `resultAsAnswer`. The name is stored, so it is fixed. */
  adopt: [Omit<TurnRequest, 'turn' | 'mode'> & { result: StoredValue }, { answer: AgentAnswer; transcript: string }];
  /** Ends a conversation whose turn was stopped, with the text that had been streamed as its answer. */
  closeStoppedTurn: [Omit<TurnRequest, 'turn'>, { answer: AgentAnswer; transcript: string }];
  /** Saves an agent's answer to memory, or with `advice` a trainer's comment. `about` summarises the work. */
  remember: [{ seat: AgentRef; about: string; text: StoredValue; advice: boolean }, null];

  // Crews

  /** Runs a crew's `beforeKickoff` hooks, and validates and returns its inputs. */
  kickoff: [{ crew: string; input: StoredValue }, StoredValue];
  /** Runs a task's `condition` on the previous task's output, and returns whether the task should run. */
  condition: [{ crew: string; task: string; inputs: StoredValue; previous: TaskRecord }, boolean];
  /** Runs one guardrail function, and returns the accepted answer or the reason for rejecting it. */
  guardrail: [
    { crew: string; index: number; inputs: StoredValue; record: TaskRecord },
    { answer: AgentAnswer } | { reason: StoredValue },
  ];
  /** Writes a finished task's output file, and runs its callbacks. */
  closeTask: [{ crew: string; inputs: StoredValue; record: TaskRecord }, null];
  /** Builds the crew's result, and runs its `afterKickoff` hooks. `planner` is the model usage of planning. */
  closeCrew: [{ crew: string; tasks: TaskRecord[]; planner: Record<string, Usage> }, StoredValue];
  /** Records the answer to a call that a crew's Python callback has made. */
  answerCall: [CallAnswer, null];
}

export type OperationName = keyof Operations;
export type OperationRequest<Name extends OperationName> = Operations[Name][0];
export type OperationResult<Name extends OperationName> = Operations[Name][1];

/** The single argument of every operation's activity. */
export interface OperationCall<Name extends OperationName = OperationName> extends CallEnvelope {
  operation: Name;
  request: OperationRequest<Name>;
}

/** Whether the call runs a step's function or a tool, whose duration is up to the user's code. */
export function isUserWork({ operation, request }: OperationCall): boolean {
  return operation === 'step' || (operation === 'tool' && !('authoriseOnly' in request));
}
