// The reads of the HTTP API, cached and kept fresh. Polling pauses while the tab is hidden.
import { QueryClient, type UseQueryOptions, type UseQueryResult, useQuery } from '@tanstack/react-query';
import { useEffect, useRef } from 'react';
import type { Identity } from '../../src/define/options/http-options.js';
import type { JsonObject } from '../../src/json/json.js';
import type { OpenRequest } from '../../src/protocol/inbox.js';
import { ApiError, type ApiRequest, fetchJson } from './fetch-api.js';

export const POLL_MS = 2000;
export const PAGE_SIZE = 50;

export interface Page<Item> {
  items: Item[];
  next?: string;
}

export interface Definition {
  name: string;
  kind: 'flow' | 'crew' | 'agent';
  input: JsonObject;
  chat: boolean;
}

export type Role = 'start' | 'read' | 'decide' | 'admin';

export const queryClient = new QueryClient({
  defaultOptions: {
    // A decision must never be queued, to be sent when the network is back and nobody is looking.
    mutations: { networkMode: 'always' },
    queries: {
      networkMode: 'always',
      retry: false,
      refetchInterval: ({ state: { error } }) => error instanceof ApiError && error.isTransient && POLL_MS,
    },
  },
});

interface ApiOptions<Value> extends Pick<ApiRequest, 'query'>, Omit<UseQueryOptions<Value>, 'queryKey' | 'queryFn'> {
  /** The value is read again when this changes. The old one is shown meanwhile. */
  version?: string | number;
}

export function useApi<Value>(
  path: string,
  { query, version, ...options }: ApiOptions<Value> = {},
): UseQueryResult<Value> {
  const result = useQuery({ queryKey: [path, query], queryFn: () => fetchJson<Value>(path, { query }), ...options });
  const { isFetching, isEnabled, refetch } = result;
  const readVersion = useRef(version);
  // It waits for a read that is under way, so a busy run has one request in flight, and the last change is not missed.
  useEffect(() => {
    if (isFetching || !isEnabled || readVersion.current === version) return;
    readVersion.current = version;
    void refetch();
  });
  return result;
}

export const useIdentity = (): UseQueryResult<Identity> => useApi('/me', { staleTime: 60_000 });

export function useHasRole(): (role: Role) => boolean {
  const roles = useIdentity().data?.roles ?? [];
  return (role) => roles.includes(role) || roles.includes('admin');
}

/** Whether the caller reaches every tenant, and may therefore choose one. */
export function useSeesAllTenants(): boolean {
  const { tenant, roles = [] } = useIdentity().data ?? {};
  return tenant === undefined && roles.includes('admin');
}

export function useInbox(query: { cursor?: string; kind?: string } = {}): UseQueryResult<Page<OpenRequest>> {
  return useApi('/requests', { query: { ...query, limit: PAGE_SIZE }, refetchInterval: POLL_MS });
}

export const useDefinitions = (): UseQueryResult<Page<Definition>> => useApi('/definitions');
