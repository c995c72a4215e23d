// What a run can wait for: a person's decision on a request, or a message. Both arrive as signals, and each wait ends
// in one settlement, which the store keeps.

import type { Json, JsonObject } from '../json/json.js';
import type { ToolCaller } from './conversation-types.js';
import type { RunError } from './failure.js';
import type { ReminderPlan, ToolPlan } from './policies.js';
import type { PreparedArguments } from './prepared-arguments.js';
import type { StoredValue } from './stored-value.js';

/**
 * What a request asks for. `approval` is permission to make a tool call, `feedback` is a label or a comment,
 * `outcome_unknown` asks whether an interrupted call took effect, and `error` asks what to do about a failure.
 */
export type RequestKind = (typeof REQUEST_KINDS)[number];
export const REQUEST_KINDS = ['approval', 'feedback', 'outcome_unknown', 'error'] as const;

/** The signatures that a request needs, and those that it has. */
export interface Signatures {
  /** How many approvers must agree. */
  needed: number;
  /** The roles that may decide. Empty if any approver may. */
  roles: string[];
  /** The approvers who have signed the latest version of the decision. */
  given: string[];
  /** The edits that have been signed so far. A further signature counts towards one only if it has the same values. */
  edits?: { by: string[]; args: JsonObject }[];
}

/** A question that a run has put to a person. */
export interface PendingRequest {
  /** The request's id, which is never reused. */
  id: string;
  /** What the request asks for. */
  kind: RequestKind;
  /** A digest of exactly what is asked. A decision must include it. */
  digest: string;
  /** Where in the run the request was made. */
  source: string;
  /** The text that the person is shown. */
  message: string;
  /** The values that `decision` may take. */
  options: string[];
  /** Whether text other than the options is accepted too. */
  freeText?: boolean;
  /** The tool whose call the request is about. */
  tool?: string;
  /** For an approval in a streamed run: the id of the agent's call, as the run's parts give it. */
  toolCallId?: string;
  /** What the call acts on, from the tool's `key`. */
  resource?: string;
  /** The exact arguments of the call. */
  args?: Json;
  /** The untrusted sources that the call derives from. */
  taint?: string[];
  /** Set if `message` or `args` is too long for history and is only a preview. The client loads the rest from here. */
  artifact?: string;
  /** The signatures that are needed and those already given. Set if the project lists approvers. */
  signatures?: Signatures;
  /** The arguments that an approver may change. */
  editable?: string[];
  /** The JSON Schema of the call's arguments if they can be edited, or of the `data` that feedback takes. */
  schema?: JsonObject;
  /** The failure that an `error` request is about. */
  error?: RunError;
  /** Set once the request has been escalated: the roles that may now decide it too. */
  escalatedTo?: string[];
  /** The ISO timestamp after which no decision is accepted. */
  expiresAt?: string;
}

/** A request before it is opened. `key` is its logical identity: asking again finds the same request. */
export interface RequestSpec extends Omit<PendingRequest, 'id' | 'expiresAt' | 'signatures' | 'escalatedTo'> {
  key: string;
  expiresInMs?: number;
  reminders?: ReminderPlan;
  /** For a `.humanFeedback` step that restricts its replies. */
  feedback?: FeedbackPolicy & { flow: string; step: string };
}

/** Which replies a `.humanFeedback` step accepts, as the run's plan froze it. */
export interface FeedbackPolicy {
  /** Whether the step has a schema for its data. */
  validates?: true;
  roles?: string[];
  /** For each label, the state fields whose taint it clears. */
  clears?: Record<string, string[]>;
}

/** A request as people are shown it, without what only the engine needs. */
export function toPendingRequest(
  { key: _key, expiresInMs: _expiresInMs, reminders: _reminders, feedback: _feedback, ...shown }: RequestSpec,
  { id, deadline, signatures }: { id: string; deadline?: number; signatures?: Signatures },
): PendingRequest {
  return { id, ...shown, signatures, expiresAt: formatDeadline(deadline) };
}

export function formatDeadline(deadline: number | undefined): string | undefined {
  return deadline === undefined ? undefined : new Date(deadline).toISOString();
}

/** Precedes the message of a feedback request that is asked again, because the last reply matched no option. */
export const UNCLEAR_REPLY_PREFIX = 'The last reply did not clearly choose one of the options.\n\n';

/** Which of the project's approvers may decide, and how many must agree. */
export interface SignerRule {
  /** Only approvers with one of these roles may decide. Default: any approver. */
  roles?: readonly string[];
  /** How many approvers must sign. Default: 1. */
  quorum?: number;
}

/** `rolesVary` means that the roles come from a function, which only the deployed tool can evaluate. */
export type FrozenSignerRule = SignerRule & { rolesVary?: true };

export type SignedToolPlan = ToolPlan & { signers?: FrozenSignerRule };

/** A request as the operation that needs it stored it. It takes precedence over the spec that a workflow sends. */
export interface StoredRequest {
  spec: RequestSpec;
  rules: SignerRule[];
  /** For an unknown outcome: the receipt's key, and its start count when the call was interrupted. */
  receipt?: { key: string; starts: number };
  /** For an approval whose arguments may be edited: the call, and its arguments as they were proposed. */
  call?: { by: ToolCaller; tool: SignedToolPlan; args: PreparedArguments };
}

/** A `.receive` step's wait for its message. */
export interface MessageSpec {
  kind: 'message';
  key: string;
  source: string;
  flow: string;
  name: string;
  expiresInMs?: number;
}

export type WaitSpec = RequestSpec | MessageSpec;

/** The longest `by` of a decision. */
export const MAX_NAME_LENGTH = 200;

/** The payload of the `decide` signal. */
export interface Decision {
  /** The id of an open request. */
  request: string;
  /** The digest of that request. */
  digest: string;
  /** One of the request's `options`, or any text if the request has `freeText`. */
  decision: string;
  /** A comment for the agent or step that asked. */
  comment?: string;
  /** When an unknown outcome is decided as `done`: the value to use as the tool's result. */
  data?: Json;
  /** With `approve`: the arguments to change, which must be among the request's `editable`. */
  args?: Json;
  /** The name of whoever decides. Nothing verifies it, and a verified signature takes its place. */
  by?: string;
  /** An approver's signature. Required if the project lists approvers. */
  signature?: string;
  /** Any text. `status` includes it in the verdict, so that a sender can find the verdict on its own signal. */
  nonce?: string;
}

/** A decision as a run received it. `otherFields` holds the signal's fields that Evercrew does not know. */
export type ReceivedDecision = Decision & { otherFields?: JsonObject };

/** The payload of the `send` signal. */
export interface RunMessage {
  /** The name of the `.receive` step. */
  name: string;
  /** The message's id. A second message with the same id is ignored. */
  id: string;
  /** The data that the step receives. */
  data?: Json;
  /** Any text. `status` includes it in the verdict, so that a sender can find the verdict on its own signal. */
  nonce?: string;
}

/**
 * How a wait ended. The store keeps only the first settlement for each key. `by` lists the verified signers, and for a
 * message `decision` is the message's id.
 */
export type Settlement =
  | { expired: true }
  | {
      expired?: false;
      decision: string;
      comment?: string;
      data: StoredValue;
      at: number;
      by: string[];
      /** The name that an unsigned decision gave. */
      claimedBy?: string;
      /** The arguments that the approvers changed, with their new values. */
      args?: JsonObject;
    };

/** What became of a signal. */
export interface Verdict {
  /** The name of the signal. */
  signal: 'decide' | 'send';
  /** False if the run ignored the signal. */
  accepted: boolean;
  /** The id of the request or message that the signal named. */
  subject?: string;
  /** The nonce that the sender gave. */
  nonce?: string;
  /** Why the signal was ignored. */
  reason?: string;
}

/** Finds the option that a decision names, ignoring case and surrounding whitespace. */
export function matchOption(decision: string, options: readonly string[]): string | undefined {
  const normalized = decision.trim().toLowerCase();
  return options.includes(decision) ? decision : options.find((option) => option.toLowerCase() === normalized);
}

/** The reason given for ignoring a duplicate message. Clients compare against this exact text. */
export const DUPLICATE_MESSAGE_REASON = 'A message with this id has already been received.';
