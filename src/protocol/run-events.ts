// The events and streamed text that a run writes to the store, and that clients, listeners and telemetry read.

import type { Json } from '../json/json.js';
import type { RunError } from './failure.js';
import type { BudgetKind } from './policies.js';
import type { RequestKind } from './requests.js';

/** Every event type and its payload. Except for what a step publishes or a program prints, payloads hold only names and counts. */
export interface EventPayloads {
  'run.started': { name: string; forkOf?: string; undoOf?: string };
  'run.completed': { outcome?: string };
  'run.failed': RunError;
  'run.cancelled': Record<string, never>;
  /** The run waits, because its tenant has as many runs as it may. */
  'run.queued': Record<string, never>;
  /** `effects` counts the effects that will be undone. */
  'run.undoing': { effects: number };
  'run.blocked': { reason: string };
  /** `name` is the flow or crew that moved to the deployed plan. `starts` lists what runs next as a result. */
  'run.upgraded': { name: string; starts: string[] };
  'flow.started': { flow: string };
  'flow.finished': { flow: string; outcome?: string };
  'flow.failed': { flow: string } & RunError;
  'flow.restarted': { flow: string };
  'flow.migrated': { flow: string; from: number; to: number };
  'flow.overBudget': { flow: string; budget: BudgetKind; label: string };
  /** The flow was cancelled, and begins its clean-up with `label`. */
  'flow.cancelling': { flow: string; label: string };
  'step.started': { step: string; kind: string; attempt: number };
  /** `label` is the label that a router or a person chose. */
  'step.finished': { step: string; label?: string };
  /** `label` is the label that the failure was routed to. Without a label, the flow fails. */
  'step.failed': { step: string; label?: string } & RunError;
  'step.retrying': { step: string; delayMs: number } & RunError;
  'step.exhausted': { step: string; label?: string };
  'step.joinTimedOut': { step: string; missing: string[]; label?: string };
  'step.withdrawn': { step: string };
  'step.published': { step: string; name: string; data?: Json };
  /** One line that a Python program has printed. */
  'python.printed': { text: string };
  /** Something in a Python program does not carry over. */
  'python.warned': { message: string };
  'item.finished': { index: number; done: number; total: number };
  'item.failed': { index: number; done: number; total: number } & RunError;
  'crew.started': { crew: string };
  'crew.finished': { crew: string };
  'crew.failed': { crew: string } & RunError;
  'task.started': { task: string };
  'task.finished': { task: string; agent: string; reused?: boolean };
  'task.skipped': { task: string };
  'task.revising': { task: string; cause: 'guardrail' | 'comment' };
  'task.failed': { task: string } & RunError;
  'agent.started': { agent: string; delegatedBy?: string };
  /** `recorded` means that the reply came from a receipt, and nothing was paid. `cost` is in US dollars. */
  'agent.turn': {
    agent: string;
    turn: number;
    model: string;
    inputTokens: number;
    outputTokens: number;
    cost?: number;
    recorded?: boolean;
  };
  'agent.retrying': { agent: string; delayMs: number } & RunError;
  'agent.corrected': { agent: string } & RunError;
  'agent.compacted': { agent: string; how: 'summary' | 'trim' };
  'agent.finished': { agent: string };
  'tool.started': { tool: string; agent?: string };
  /** `recorded` means that the result came from a receipt or the cache, and the tool did not run. */
  'tool.finished': { tool: string; agent?: string; recorded?: boolean };
  'tool.failed': { tool: string; agent?: string } & RunError;
  'tool.undone': { tool: string };
  /** A call finished after it had been treated as lost. */
  'tool.late': { tool: string };
  /** An agent repeated a call of a tool without an `effect`, and got the first result. Once per run and tool. */
  'tool.repeated': { tool: string; agent: string };
  /** The handoff gate found instructions in text that should be data. */
  'handoff.flagged': { from: string; findings: string[]; policy: string };
  'memory.recalled': { agent: string; memories: number; passages: number; advice: number };
  /** `withheld` counts the entries that the write gate kept from being shared. */
  'memory.written': { agent: string; entries: number; withheld: number };
  /** `entries` counts the entries that other models embedded, and that are now embedded again. */
  'memory.embedderChanged': { from: string[]; to: string; entries: number };
  /** Without the embedder, recall uses only words. Without extraction, the answer is saved as it is. */
  'memory.degraded': { without: 'embedder' | 'extraction' } & RunError;
  'knowledge.indexed': { document: string; passages: number; done: number; total: number };
  'knowledge.embedded': { done: number; total: number };
  /** `files` lists the first ten skipped files. */
  'knowledge.skipped': { files: string[]; total: number };
  'request.opened': { request: string; kind: RequestKind; tool?: string; expiresAt?: string };
  /** `count` is the number of reminders that have fallen due. */
  'request.reminded': { request: string; count: number };
  'request.escalated': { request: string; roles: string[] };
  /**
   * `decision` is one of the request's options, `text` or `expired`. `by` lists the verified signers, and `claimedBy` is
   * the name that an unsigned decision gave. `edited` names the arguments that were changed.
   */
  'request.settled': {
    request: string;
    kind: RequestKind;
    decision: string;
    by: string[];
    claimedBy?: string;
    edited?: string[];
  };
  'request.withdrawn': { request: string };
  'request.ignored': { request?: string; reason: string };
  'message.received': { name: string; id: string };
  'message.ignored': { id?: string; reason: string };
}

export type EventType = keyof EventPayloads;

/** An event before the store gives it a sequence number. Writes are idempotent by `id`. */
export type EventDraft = {
  [Type in EventType]: { id: string; type: Type; source: string; time: number; payload: EventPayloads[Type] };
}[EventType];

/** Something that happened in a run. Its `type` decides its `payload`. */
export type RunEvent = {
  [Type in EventType]: {
    /** The event's id, which is the same on every delivery. */
    id: string;
    /** The id of the whole run. */
    runId: string;
    /** The run's tenant. */
    tenant?: string;
    /** The event's number. It counts from 1 without gaps, across child workflows and continue-as-new. */
    sequence: number;
    /** What happened, such as `step.finished`. */
    type: Type;
    /** Where in the run it happened, such as `quote/draft/price`. */
    source: string;
    /** Shared by the events of one visit of a step, one task, one turn or one tool call. Earlier releases left it out. */
    span?: string;
    /** For what happens within an agent's conversation: the `span` of its `agent.started`. */
    agentSpan?: string;
    /** The version of the event format. */
    version: 1;
    /** When the event happened, as an ISO timestamp. */
    time: string;
    /** The details. They hold names and counts, never prompts, arguments or results. */
    payload: EventPayloads[Type];
  };
}[EventType];

/** A piece of a streamed reply. A chunk with a higher `attempt` for the same `turn` replaces the text so far. */
export interface Chunk {
  /** Identifies the reply. All chunks of one reply share it. */
  turn: string;
  /** Increases each time the model call is retried. */
  attempt: number;
  /** Where in the run the agent works. */
  source: string;
  /** The agent's role. */
  agent: string;
  /** The text to append to the earlier chunks. */
  text: string;
  /** Set if the earlier chunks turned out to be reasoning. Then this text replaces them. */
  replaces?: true;
}

/** An event of a workflow. The store drops a second one with the same location, type and `idSuffix` as a duplicate. */
export function createEventDraft<Type extends EventType>(
  { key, epoch, attempt, source }: Record<'key' | 'epoch' | 'attempt' | 'source', string>,
  type: Type,
  payload: EventPayloads[Type],
  time: number,
  idSuffix: string | number = '',
): EventDraft {
  return { id: `${key}|${epoch}|${attempt}|${type}|${idSuffix}`, type, source, time, payload } as EventDraft;
}
