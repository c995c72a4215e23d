// The open requests of many runs, as a client lists them.

import type { PendingRequest, RequestKind } from './requests.js';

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
