import type { UseQueryResult } from '@tanstack/react-query';
import type { SpanContent } from '../../src/protocol/spans.js';
import { route } from '../api/fetch-api.js';
import { POLL_MS, useApi } from '../api/queries.js';
import { isOpen, type TreeNode } from './tree-node.js';

/** With a `node`, the content is read again while that is open, and once more when it ends. */
export function useSpan(runId: string, span: string | undefined, node?: TreeNode): UseQueryResult<SpanContent> {
  return useApi<SpanContent>(route`/runs/${runId}/spans/${span ?? ''}`, {
    enabled: span !== undefined,
    version: node?.endedAt,
    ...(node && isOpen(node) && { refetchInterval: POLL_MS }),
  });
}
