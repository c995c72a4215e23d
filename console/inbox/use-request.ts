import type { UseQueryResult } from '@tanstack/react-query';
import type { RequestDetails } from '../../src/protocol/inbox.js';
import { route } from '../api/fetch-api.js';
import { POLL_MS, useApi } from '../api/queries.js';

export const getRequestRoute = (runId: string, id: string): string => route`/runs/${runId}/requests/${id}`;

/** Follows a request until it is closed. */
export function useRequest(runId: string, id: string): UseQueryResult<RequestDetails> {
  return useApi<RequestDetails>(getRequestRoute(runId, id), {
    refetchInterval: ({ state }) => !state.data?.closed && POLL_MS,
  });
}
