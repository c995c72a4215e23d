// One execution of a Python program, in one process. It stores what the program reports, and invokes its functions.
// `program-replay.ts` leads it through the log, and appends the calls that it makes beyond the log's end.

import { randomUUID } from 'node:crypto';
import { EventEmitter, once } from 'node:events';
import type { Json } from '../../json/json.js';
import type { Invocation, PythonError } from '../../protocol/program-log.js';
import { toFailure } from '../user-code/to-failure.js';
import { createDivergence } from './divergence.js';
import type { ProgramLog } from './program-log.js';
import type { CallMessage, InvocationKind, ModelMessage, ProgramMessage, Reply } from './python-messages.js';
import { ProcessLost, type PythonProcess } from './python-process.js';

/** Another worker has taken the program further in a way that this process cannot follow. */
export class ExecutionOutdated extends ProcessLost {}

export interface InvocationOptions {
  kind: InvocationKind;
  taint?: string[];
  /** Serves a model call that a tool makes. */
  callModel?(message: ModelMessage): Promise<string>;
}

interface RunningInvocation extends InvocationOptions {
  invocation: Invocation;
  /** Resolves once the log has what the invocation returned or changed. */
  reply: Promise<Reply>;
}

export interface ExecutionListener {
  onOutput(message: Extract<ProgramMessage, { type: 'print' | 'warning' }>): Promise<void>;
  /** The program has made a call, or has ended. */
  onProgress(): void;
}

export class ProgramExecution {
  readonly id = randomUUID();
  /** The calls that the program waits for, in the order in which it made them. */
  readonly waitingCalls = new Map<string, CallMessage>();
  /** By branch. A callback stays until it has succeeded, so that whoever asks for it gets its error. */
  readonly invocations = new Map<string, RunningInvocation>();
  ending?: { output?: Json; error?: PythonError };
  readonly #changes = new EventEmitter().setMaxListeners(0);

  constructor(
    readonly process: PythonProcess,
    private readonly log: ProgramLog,
    private readonly listener: ExecutionListener,
  ) {
    void process.listen((message) => this.#handle(message));
  }

  /** Starts the invocation, or joins it if it is running. */
  invoke({ id, call, function: name, args }: Invocation, options: InvocationOptions): Promise<Reply> {
    const invocation = { id, call, function: name, args };
    const branch = this.log.getBranch(invocation);
    const running = this.invocations.get(branch);
    if (running) return running.reply;
    const reply = this.process.request({ type: 'invoke', kind: options.kind, ...invocation }).then(async (answer) => {
      await this.#recordReply(invocation, options, answer);
      if (options.kind !== 'callback' || !answer.error) this.invocations.delete(branch);
      return answer;
    });
    reply.catch(() => {}).finally(() => this.notify());
    this.invocations.set(branch, { ...options, invocation, reply });
    return reply;
  }

  /** The innermost invocation that the branch is in. */
  findInvocation(branch: string): RunningInvocation | undefined {
    const parts = branch.split('/');
    return parts.map((_, index) => this.invocations.get(parts.slice(0, index + 1).join('/'))).findLast(Boolean);
  }

  async isIdle(): Promise<boolean> {
    return (await this.process.request({ type: 'probe', id: randomUUID() })).result === true;
  }

  notify(): void {
    this.#changes.emit('change');
  }

  /** Throws if the process is closed first. */
  async awaitChange(signal?: AbortSignal): Promise<void> {
    const stop = AbortSignal.any([this.process.closed, ...(signal ? [signal] : [])]);
    await once(this.#changes, 'change', { signal: stop }).catch(() => stop.throwIfAborted());
  }

  /** Stopping a tool would make its outcome unknown, so the tools that are running finish first. */
  async retire(): Promise<void> {
    const tools = [...this.invocations.values()].filter(({ kind }) => kind === 'tool');
    await Promise.allSettled(tools.map(({ reply }) => reply));
    this.process.close(new ExecutionOutdated());
  }

  async #recordReply(invocation: Invocation, { kind, taint }: InvocationOptions, reply: Reply): Promise<void> {
    const { log, id: by } = this;
    const changes = reply.changes ?? undefined;
    if (kind === 'tool' && changes)
      await log.append({ type: 'changes', call: invocation.call, function: invocation.function, changes, taint, by });
    if (kind !== 'callback' || reply.error) return;
    const args = changes ? {} : invocation.args;
    const entry = { type: 'return', ...invocation, args, result: reply.result ?? null, changes, taint, by } as const;
    await log.append(entry, () => !log.returns.has(invocation.id));
  }

  async #handle(message: Exclude<ProgramMessage, Reply>): Promise<void> {
    const { log, id: by } = this;
    switch (message.type) {
      case 'print':
      case 'warning':
        return this.listener.onOutput(message);
      case 'clock': {
        const followsLog = () =>
          Object.entries(message.clock).every(([branch, { from }]) => from === log.countClockReadings(branch));
        if (!(await log.append({ ...message, by }, followsLog))) throw new ExecutionOutdated();
        return;
      }
      case 'methods':
        await log.append({ type: 'methods', branches: message.branches, changes: message.changes, by });
        return this.process.send({ type: 'answer', id: message.id });
      case 'model':
        return void this.#serveModelCall(message);
      case 'diverged':
        throw createDivergence(message.text);
      case 'call':
        this.waitingCalls.set(message.id, message);
        break;
      case 'end':
        this.ending = message;
    }
    this.notify();
    this.listener.onProgress();
  }

  async #serveModelCall(message: ModelMessage): Promise<void> {
    const { id } = message;
    try {
      const callModel = this.findInvocation(message.branch)?.callModel;
      if (!callModel) throw new Error('A model can be called from a tool only while the tool is running.');
      this.process.send({ type: 'answer', id, result: await callModel(message) });
    } catch (error) {
      this.process.send({ type: 'answer', id, failure: toFailure(error) });
    }
  }
}
