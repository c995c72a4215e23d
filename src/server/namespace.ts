// The server's HTTP API is used here, because loading a gRPC client would slow every start.
import { setTimeout as sleep } from 'node:timers/promises';
import { loopback } from './ports.js';

export interface Namespace {
  namespaceInfo?: { limits?: { memoSizeLimitError?: string } };
  config?: { workflowExecutionRetentionTtl?: string };
}

const tenYears = `${3650 * 24 * 3600}s`;
const stockRetention = `${24 * 3600}s`;

export function describeNamespace(httpPort: number): Promise<Namespace> {
  return call(httpPort, '');
}

/** Keeps closed runs for ten years instead of a day, unless the user chose a retention of their own. */
export async function raiseRetention(httpPort: number, { config }: Namespace): Promise<void> {
  if (config?.workflowExecutionRetentionTtl !== stockRetention) return;
  await call(httpPort, '/update', { config: { workflowExecutionRetentionTtl: tenYears } });
  // A run's deletion is scheduled when it closes, from the server's cached copy of the namespace (see tuning.ts).
  await sleep(300);
}

async function call(httpPort: number, path: string, change?: Namespace): Promise<Namespace> {
  const response = await fetch(`http://${loopback}:${httpPort}/api/v1/namespaces/default${path}`, {
    ...(change && { method: 'POST', body: JSON.stringify(change) }),
    headers: { connection: 'close' },
    signal: AbortSignal.timeout(10_000),
  });
  if (!response.ok) throw new Error(`the namespace "default" is not ready: ${await response.text()}`);
  return (await response.json()) as Namespace;
}
