// The Python programs that one worker holds, and its limit on their processes.

import type { PythonProject } from '../../define/python/python-settings.js';
import { EvercrewError } from '../../errors.js';
import {
  type OperationContext,
  OperationSuspended,
  refuseOperation,
  type WorkerEnvironment,
} from '../operation-context.js';
import { Launcher } from './launcher.js';
import { ProgramLog } from './program-log.js';
import { PythonProgram } from './python-program.js';

const DEFAULT_MAX_PROCESSES = 16;
const SLOT_RETRY_MS = 3000;

const poolsByWorker = new WeakMap<WorkerEnvironment, ProgramPool>();

export class ProgramPool {
  readonly #programs = new Map<string, PythonProgram>();
  readonly #stopping = new AbortController();
  readonly #launcher: Launcher;
  readonly #maxProcesses = readMaxProcesses();

  constructor(readonly project: PythonProject) {
    this.#launcher = new Launcher(project, this.#stopping.signal);
    this.#launcher.warmUp();
  }

  openLog({ worker, call }: OperationContext, id: string): ProgramLog {
    return new ProgramLog(worker.store.records, id, call.run.key, this.#stopping.signal);
  }

  /** Runs `work` with the program of this log, whose copy of the log is up to date. */
  use<Result>(
    context: OperationContext,
    logId: string,
    work: (program: PythonProgram) => Promise<Result>,
  ): Promise<Result> {
    const program: PythonProgram =
      this.#programs.get(logId) ??
      new PythonProgram(this.openLog(context, logId), context, {
        launch: () => this.#launcher.launch(),
        onReleased: () => this.#programs.get(logId) === program && this.#programs.delete(logId),
      });
    this.#programs.set(logId, program);
    return program.use(context, () => work(program));
  }

  /** A program keeps its slot until it ends or waits, because taking it away would make its own code run again. */
  requireSlot(program: PythonProgram): void {
    if (program.hasSlot) return;
    if ([...this.#programs.values()].filter(({ hasSlot }) => hasSlot).length >= this.#maxProcesses) {
      const reason = `All ${this.#maxProcesses} Python processes of a worker are in use (EVERCREW_PYTHON_PROCESSES).`;
      throw new OperationSuspended({ pauseMs: Math.round(SLOT_RETRY_MS * (0.5 + Math.random())), reason });
    }
    program.hasSlot = true;
  }

  releaseRun(runKey: string): void {
    for (const program of this.#programs.values()) if (program.runKey === runKey) program.release();
  }

  stop(): void {
    this.#stopping.abort();
    for (const program of this.#programs.values()) program.release();
  }
}

/** Returns undefined if the worker's project is not a Python program. */
export function getProgramPool(worker: WorkerEnvironment): ProgramPool | undefined {
  const { python } = worker.project;
  if (python && !poolsByWorker.has(worker)) poolsByWorker.set(worker, new ProgramPool(python));
  return poolsByWorker.get(worker);
}

/** A worker without the program may have read a crew of the same name from the same files, and must not run that. */
export function requireProgramPool({ worker, call }: OperationContext): ProgramPool {
  const pool = getProgramPool(worker);
  const name = call.run.pythonProgram;
  if (pool && pool.project.name === name) return pool;
  return refuseOperation(`The run is the Python program "${name}". It goes on when a worker is started with --python.`);
}

function readMaxProcesses(): number {
  const text = process.env.EVERCREW_PYTHON_PROCESSES?.trim() || String(DEFAULT_MAX_PROCESSES);
  if (/^[1-9]\d*$/.test(text)) return Number(text);
  throw new EvercrewError('bad_config', 'EVERCREW_PYTHON_PROCESSES must be a whole number above 0.');
}
