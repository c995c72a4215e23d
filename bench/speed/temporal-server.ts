// A Temporal server for one row, and what it can say about the work that it has done.
import { execFileSync } from 'node:child_process';
import { readFile, writeFile } from 'node:fs/promises';
import { setTimeout as sleep } from 'node:timers/promises';
import { Client, Connection } from '@temporalio/client';
import { startDevServer } from '../../dist/temporal/embedded/dev-server.js';
import { getServerFiles } from '../../dist/temporal/embedded/server-files.js';

export interface TemporalServer {
  address: string;
  /** The size of a run's history, over all its executions. */
  measureHistory(id: string): Promise<{ bytes: number; events: number }>;
  measureResidentBytes(): number;
  /** The server's own count of Actions, the unit that Temporal Cloud bills and limits. */
  countActions(): Promise<number>;
  stop(): Promise<void>;
}

export type DynamicConfig = Record<string, boolean | number>;

/** The server publishes its metrics once a second. */
const METRICS_DELAY_MS = 2200;

/** The embedded server takes no settings, so a script adds them to its command line, where the last value wins. */
async function writeLauncher(path: string, cli: string, config: DynamicConfig): Promise<string> {
  const flags = Object.entries(config).map(([key, value]) => `--dynamic-config-value ${key}=${value}`);
  await writeFile(path, `#!/bin/sh\nexec "${cli}" "$@" ${flags.join(' ')}\n`, { mode: 0o755 });
  return path;
}

export async function startTemporalServer(home: string, cli: string, config?: DynamicConfig): Promise<TemporalServer> {
  const binary = config ? await writeLauncher(`${home}.sh`, cli, config) : cli;
  const server = await startDevServer({ home, binary, port: 0, ui: false });
  const connection = Connection.lazy({ address: server.address });
  const { workflow } = new Client({ connection });
  return {
    address: server.address,
    async measureHistory(id) {
      const size = { bytes: 0, events: 0 };
      for (let runId: string | undefined = (await workflow.getHandle(id).describe()).runId; runId; ) {
        const { historySize = 0, historyLength } = await workflow.getHandle(id, runId).describe();
        Object.assign(size, { bytes: size.bytes + historySize, events: size.events + historyLength });
        const request = { namespace: 'default', execution: { workflowId: id, runId }, maximumPageSize: 1 };
        const first = (await connection.workflowService.getWorkflowExecutionHistory(request)).history?.events?.[0];
        runId = first?.workflowExecutionStartedEventAttributes?.continuedExecutionRunId || undefined;
      }
      return size;
    },
    measureResidentBytes: () => 1024 * Number(execFileSync('ps', ['-o', 'rss=', '-p', String(server.pid)])),
    async countActions() {
      await sleep(METRICS_DELAY_MS);
      const port = /Metrics: +\S+:(\d+)/.exec(await readFile(getServerFiles(home).log, 'utf8'))?.[1];
      const metrics = await (await fetch(`http://127.0.0.1:${port}/metrics`)).text();
      const counts = [...metrics.matchAll(/^action\{.*namespace="default".*\} (\S+)$/gm)];
      return counts.reduce((sum, [, count]) => sum + Number(count), 0);
    },
    async stop() {
      await connection.close();
      await server.stop();
    },
  };
}
