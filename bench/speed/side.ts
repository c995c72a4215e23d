// One contender in a process of its own. It reads one command per line on stdin, and answers on a line starting with @@.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { closeSync, mkdirSync, openSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import type { Readable } from 'node:stream';

export const SIDES = ['Evercrew', 'Evercrew-task', 'floor', 'plugin', 'DBOS', 'LangGraph.js', 'CrewAI'] as const;
export type SideName = (typeof SIDES)[number];
export const EVERCREW_SIDES: readonly SideName[] = ['Evercrew', 'Evercrew-task'];

export interface SideCommand {
  work:
    | 'agent'
    | 'crew'
    | 'steps'
    | 'reads'
    | 'fanout'
    | 'append'
    | 'timed'
    | 'startLoad'
    | 'stopLoad'
    | 'stored'
    | 'wait'
    | 'idle'
    | 'resume'
    | 'fillInbox'
    | 'listInbox'
    | 'flood'
    | 'countOpen';
  [detail: string]: string | number;
}

export interface SideResult {
  ms: number;
  cpuMs: number;
  peakBytes: number;
  /** The workflow that did the work, or one of them. */
  id?: string;
  /** Temporal ended that workflow, as its history had reached the limit. */
  terminated?: boolean;
  providerMs?: number;
  /** The runs that a load has completed. */
  completed?: number;
  /** The runs of a tenant that have not ended. */
  open?: number;
  residentBytes?: number;
  storeBytes?: number;
}

export interface Side {
  ask(order: SideCommand): Promise<SideResult>;
  /** Ends the process with SIGKILL. */
  stop(): Promise<void>;
}

export function startSide([program = '', ...args]: string[], folder: string, env: NodeJS.ProcessEnv): Side {
  mkdirSync(folder, { recursive: true });
  const logFile = join(folder, 'log.txt');
  const log = openSync(logFile, 'w');
  const child = spawn(program, args, { cwd: folder, env, stdio: ['pipe', 'pipe', log] });
  closeSync(log);
  const exited = once(child, 'exit');
  child.stdin?.on('error', () => {});
  const lines = createInterface({ input: child.stdout as Readable })[Symbol.asyncIterator]();
  return {
    async ask(order) {
      child.stdin?.write(`${JSON.stringify(order)}\n`);
      for (let line = await lines.next(); !line.done; line = await lines.next())
        if (line.value.startsWith('@@')) return JSON.parse(line.value.slice(2)) as SideResult;
      throw new Error(`${args.at(-1)} ended during "${order.work}":\n${readFileSync(logFile, 'utf8').slice(-3000)}`);
    },
    async stop() {
      child.kill('SIGKILL');
      await exited;
    },
  };
}
