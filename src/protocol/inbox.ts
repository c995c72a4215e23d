// Requests as a client reads them from the store: the open ones of many runs, or one with its history.

import type { JsonObject } from '../json/json.js';
import type { PendingRequest, RequestKind } from './requests.js';
import type { RunEvent } from './run-events.js';

/** An open request, with the run that it belongs to. Pass it to that run's `approve`, `reject` or `answer`. */
export interface OpenRequest extends PendingRequest {
  /** The id of the run that waits for the decision. */
  runId: string;
  /** The name of the run's flow, crew or agent. */
  name: string;
  /** The run's tenant. */
  tenant?: string;
  /** When the request was opened, as an ISO timestamp. */
  openedAt: string;
}

/** Selects open requests. A request must match every filter that is given. */
export interface RequestFilter {
  /** Only this tenant's requests. Default: everyone's. */
  tenant?: string;
  /** Only the requests that name this role, have been escalated to it, or name no role at all. */
  role?: string;
  /** Only requests of this kind. */
  kind?: RequestKind;
}

export interface InboxQuery extends RequestFilter {
  queue: [namespace: string, taskQueue: string];
  /** Like `role`, for someone who has all of these roles. */
  roles?: readonly string[];
  limit: number;
  cursor?: string;
}

/** Something that happened before a request. It holds only names, so anyone who may decide the request may see it. */
export interface PrecedingEvent extends Pick<RunEvent, 'type' | 'time' | 'source' | 'span'> {
  /** The step, task, agent, tool or message. */
  name: string;
  /** The label that a step chose, or the decision on an earlier request. */
  outcome?: string;
  /** Who made that decision. */
  by?: string[];
}

/** How a request was closed. `decision` is absent if it was withdrawn, and `expired` if nobody decided in time. */
export interface RequestClosure {
  at: string;
  decision?: string;
  by: string[];
  comment?: string;
  /** The arguments that the approvers changed. */
  args?: JsonObject;
}

/** A request that may have been closed, with what led to it. */
export interface RequestHistory extends PendingRequest {
  openedAt: string;
  closed?: RequestClosure;
  /** The latest few, oldest first. */
  preceding: PrecedingEvent[];
}

/** A request of which `GET /runs/:id/requests/:request` also says whether the caller can decide it. */
export interface RequestDetails extends OpenRequest, RequestHistory {
  /** Why the caller cannot decide it. */
  objection?: string;
}
