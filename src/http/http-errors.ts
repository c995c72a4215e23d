// Turns an error into a response. A caller is told what it did wrong, but not the details of a fault on the server's
// side, which may name hosts and files.

import type { ErrorCode } from '../errors.js';
import { getOwn, isRecord } from '../json/json.js';

const CODES_BY_STATUS = {
  400: [
    'bad_request',
    'bad_definition',
    'bad_input',
    'bad_id',
    'bad_cursor',
    'bad_decision',
    'bad_file',
    'bad_fork',
    'bad_undo',
    'bad_duration',
    'not_json',
    'no_chat',
    'webhook_not_allowed',
  ],
  401: ['unauthenticated'],
  403: ['forbidden', 'bad_host', 'bad_origin'],
  404: [
    'unknown_route',
    'unknown_run',
    'unknown_name',
    'unknown_request',
    'unknown_message',
    'unknown_thread',
    'unknown_span',
    'unknown_plan',
    'unknown_chat',
  ],
  405: ['bad_method'],
  409: [
    'id_in_use',
    'run_closed',
    'run_open',
    'decision_ignored',
    'message_ignored',
    'digest_mismatch',
    'request_open',
    'history_is_fixed',
  ],
  413: ['too_large', 'too_deep'],
  415: ['bad_media_type'],
  429: ['rate_limited', 'too_many_streams'],
  503: [
    'shutting_down',
    'no_worker',
    'no_server',
    'server_unreachable',
    'server_busy',
    'client_closed',
    'store_missing',
    'store_unusable',
    'store_unavailable',
    'jwks_unavailable',
  ],
} satisfies Record<number, ErrorCode[]>;

const STATUS_BY_CODE = Object.fromEntries(
  Object.entries(CODES_BY_STATUS).flatMap(([status, codes]) => codes.map((code) => [code, Number(status)])),
);

export interface HttpFailure {
  status: number;
  error: { code: string; message: string };
}

/** An error is recognised by its code, because a bundled app may hold more than one copy of the error's class. */
export function toHttpFailure(error: unknown): HttpFailure {
  const { name, code: given } = isRecord(error) ? error : {};
  const code = name === 'StoreUnavailable' ? 'store_unavailable' : String(given);
  const status = getOwn(STATUS_BY_CODE, code);
  if (status === undefined)
    return {
      status: 500,
      error: { code: 'internal' satisfies ErrorCode, message: "The request failed. The server's log has the cause." },
    };
  const isForCaller = status < 500 || code === 'shutting_down';
  const message = isForCaller
    ? (error as Error).message
    : "A service that this request needs is not available. Try again. The server's log has the cause.";
  return { status, error: { code, message } };
}

export function toErrorResponse({ status, error }: HttpFailure): Response {
  const headers: Record<string, string> = {
    ...(status === 401 && { 'www-authenticate': 'Bearer' }),
    ...((status === 429 || status === 503) && { 'retry-after': error.code === 'rate_limited' ? '60' : '1' }),
  };
  return Response.json({ error }, { status, headers });
}
