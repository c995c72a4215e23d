// The typed parts of a streamed run. Workers log them in the store, in order, and they last as long as the run does.
// Only `text` parts are not logged: they come from the short-lived chunks, and the `reply` part has the whole text.

import type { ErrorCode } from '../errors.js';
import type { Json } from '../json/json.js';
import type { RunError } from './failure.js';
import type { PendingRequest } from './requests.js';
import type { Chunk } from './run-events.js';
import type { StoredValue } from './stored-value.js';

/** Stops the current turn of a conversation. It has no payload. */
export const STOP_TURN_SIGNAL = 'evercrew:stopTurn';

/** The code of the `tool.failed` event for a call that the workflow refuses, and that therefore reaches no worker. */
export const TOOL_NOT_RUN = 'not_run' satisfies ErrorCode;

/** A tool call that a model has asked for. */
export interface ToolCall {
  /** Identifies the call within its run. */
  id: string;
  /** The tool's name. */
  name: string;
  /** The arguments as the model wrote them. */
  args: Json;
}

/** Every type of part, and its fields. */
export interface PartPayloads {
  /** A `.receive` step has taken a message, which begins a turn. */
  message: { name: string; id: string; data?: Json };
  'message-ignored': { id: string; reason: string };
  /** An agent asks its model. `reply` identifies the reply in later parts. */
  'reply-start': { reply: string; source: string; agent: string };
  /** A piece of a reply that is being written. With `replaces`, it takes the place of the reply's text so far. */
  text: { reply: string; text: string; replaces?: true };
  /** The whole reply. Its text takes the place of the pieces. */
  reply: { reply: string; text: string; toolCalls: ToolCall[]; stopped?: true };
  'tool-result': { toolCallId: string; result: Json; failed?: true };
  /** The run has put a question to a person. */
  request: { request: PendingRequest };
  /** `decision` is absent if the request was withdrawn. */
  'request-closed': { request: string; decision?: string };
  /** A step has called `publish`. */
  published: { name: string; data?: Json };
  'step-failed': { source: string; error: RunError };
  /** The run waits for its next message, at the `.receive` step of this name. */
  'turn-end': { name: string };
  /** The run has ended. This is the last part, and it also ends the turn. */
  'run-end': { error?: RunError };
}

type ToParts<Payloads> = {
  [Type in keyof Payloads]: {
    /** The kind of part, which decides its other fields. */
    type: Type;
  } & Payloads[Type];
}[keyof Payloads];

/** One part of `run.stream({ parts: true })`. */
export type StreamPart = ToParts<PartPayloads> & {
  /** Pass it as `after` to go on from this part. */
  cursor: string;
};

/** `holdsText` means that the reply's chunks must not be shown, because a hook or the parser may still change them. */
type SharedPayloads = Omit<PartPayloads, 'text' | 'reply-start'> & {
  'reply-start': PartPayloads['reply-start'] & { holdsText?: true };
};

/** A part as the store holds it, so the field names are fixed. */
export type LoggedPart = ToParts<
  Omit<SharedPayloads, 'tool-result' | 'request'> & {
    'tool-result': Omit<PartPayloads['tool-result'], 'result'> & { result: StoredValue };
    request: { request: string };
  }
>;

/** What a client reads. Parts and chunks have separate positions. */
export type PartsPageEntry = { position: number } & ({ part: ToParts<SharedPayloads> } | { chunk: Chunk });

/** One message of `run.thread()`. */
export interface ThreadMessage {
  /** Who speaks. A `user` message is the prompt of an `.agent` step. */
  role: 'user' | 'assistant' | 'tool';
  /** The prompt, the reply or the tool's result. */
  text: string;
  /** For a prompt: the files that came with it. */
  files?: { name?: string; type: string }[];
  /** For a reply: its tool calls, with the ids that the model gave them. */
  toolCalls?: ToolCall[];
  /** For a tool's result: the call that it answers. */
  toolCallId?: string;
  /** For a tool's result: whether the call failed. */
  failed?: boolean;
}
