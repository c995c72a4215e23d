// The state that the root's RequestBroker, Mailbox and VerdictLog share. Continue-as-new carries it as JSON, so every
// field name here is a stored format, including the older spellings `asker`, `letters`, `takenBy` and `how`.

import type { Decision, PendingRequest, RunMessage, Verdict, WaitSpec } from '../../protocol/requests.js';

export interface BrokerState {
  waits: OpenWait[];
  /** The Mailbox's buffered messages, oldest first. */
  letters: BufferedMessage[];
  /**
   * Counts `send` signals. The count numbers each delivery, and gives the same numbers when a workflow task is retried.
   */
  deliveries: number;
  /** The most recent verdicts, which `status` shows. */
  verdicts: Verdict[];
  /**
   * Recently closed requests. `how` completes the sentence "The request ...", which a late decision gets as its reason.
   */
  closed: { id: string; how: string }[];
  /** The name of the message that a step took last, and when. */
  lastTaken?: { name: string; at: number };
}

/** A workflow's wait for a person's decision on a request, or for a message. */
export interface OpenWait {
  spec: WaitSpec;
  /** The id of the waiting workflow: the root itself, or a child. */
  asker: string;
  /** Set once the store has recorded the wait. */
  opened?: { id: string; deadline?: number } & Pick<PendingRequest, 'signatures'>;
  /** When the wait reached the broker. */
  since: number;
  /** Decisions that have arrived for the request, and that a worker has yet to check. */
  decisions: Decision[];
  /** The approvers who have signed so far, when the request needs several. */
  signedBy?: string[];
  /** How many reminders have fallen due. */
  reminded?: number;
  escalated?: true;
}

/** A message that no `.receive` step has taken yet. */
export interface BufferedMessage {
  message: RunMessage;
  /** The approximate number of bytes that the message adds to a snapshot. */
  size: number;
  /** The delivery's number. It tells two deliveries of one id apart, even if a wait is withdrawn while taking one. */
  ticket: string;
  /** The key of the wait that has reserved the message while a worker checks it. */
  takenBy?: string;
  /** The nonces of the signals that delivered the message. Their senders may ask for its verdict. */
  nonces?: string[];
}

export function createBrokerState(): BrokerState {
  return { waits: [], letters: [], deliveries: 0, verdicts: [], closed: [] };
}
