import { setTimeout as sleep } from 'node:timers/promises';
import { loopback } from './ports.js';

const tenYears = `${3650 * 24 * 3600}s`;
const stockRetention = `${24 * 3600}s`;

/**
 * Keeps closed runs for ten years instead of a day, unless the user chose a retention of their own.
 * Speaks HTTP, because loading a gRPC client would slow every start.
 */
export async function raiseRetention(httpPort: number): Promise<void> {
  const call = async (path: string, body?: string) => {
    const response = await fetch(`http://${loopback}:${httpPort}/api/v1/namespaces/default${path}`, {
      ...(body ? { method: 'POST', body } : {}),
      headers: { connection: 'close' },
      signal: AbortSignal.timeout(10_000),
    });
    if (!response.ok) throw new Error(`the namespace "default" is not ready: ${await response.text()}`);
    return (await response.json()) as { config?: { workflowExecutionRetentionTtl?: string } };
  };

  const { config } = await call('');
  if (config?.workflowExecutionRetentionTtl !== stockRetention) return;
  await call('/update', JSON.stringify({ config: { workflowExecutionRetentionTtl: tenYears } }));
  // A run's deletion is scheduled when it closes, from the server's cached copy of the namespace (see tuning.ts).
  await sleep(300);
}
