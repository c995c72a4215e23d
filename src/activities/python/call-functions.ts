// How one operation invokes the Python functions of the call that its workflow runs.

import { randomUUID } from 'node:crypto';
import { type CallContext, OutcomeUnknownError } from '../../define/call-context.js';
import { raceWithAbort } from '../../io/abort.js';
import type { Json, JsonObject } from '../../json/json.js';
import type { Invocation } from '../../protocol/program-log.js';
import { type OperationContext, OperationSuspended } from '../operation-context.js';
import { collectTaint } from '../taint/outcome-taint.js';
import { toStepCall } from './program-calls.js';
import type { InvocationOptions, ProgramExecution } from './program-execution.js';
import { reportExchanges, toError } from './python-error.js';
import type { ModelMessage, Reply } from './python-messages.js';
import { callModelForTool } from './python-models.js';
import { ProcessLost } from './python-process.js';
import type { PythonProgram } from './python-program.js';

type Caller = Pick<CallContext, 'idempotencyKey' | 'signal'>;

export class CallFunctions {
  constructor(
    readonly context: OperationContext,
    private readonly program: PythonProgram,
    private readonly call: string,
  ) {}

  /** For a function that changes nothing in the program. */
  query = async (name: string, args: JsonObject, signal = this.context.signals.interrupted): Promise<Json> => {
    const invocation = this.#createInvocation(name, args, randomUUID());
    const invoke = (execution: ProgramExecution) =>
      raceWithAbort(execution.invoke(invocation, { kind: 'query' }), signal);
    return readReply(await this.program.withExecution(signal, invoke));
  };

  /** A thread cannot be stopped, so a tool that times out runs on, and its late result is recorded as any tool's is. */
  async runTool(
    name: string,
    args: JsonObject,
    { isOnce, taint }: { isOnce: boolean; taint: string[] },
    { signal }: Caller,
  ): Promise<Json> {
    const invocation = this.#createInvocation(name, args, randomUUID());
    const callModel = (message: ModelMessage) => callModelForTool(this.context, message, signal);
    const options: InvocationOptions = {
      kind: 'tool',
      taint: [...collectTaint(this.context.call.request), ...taint],
      callModel,
    };
    const reply = await this.program.withExecution(signal, (execution) =>
      execution.invoke(invocation, options).catch((cause: unknown) => {
        if (!isOnce && cause instanceof ProcessLost) throw cause;
        throw new OutcomeUnknownError('The Python process ended while the tool was running.', { cause });
      }),
    );
    reportExchanges(reply);
    return readReply(reply);
  }

  /** Suspends the operation while the callback waits for calls of its own. The callback's thread stays as it is. */
  async runCallback(name: string, args: JsonObject, { idempotencyKey, signal }: Caller): Promise<Json> {
    const { log } = this.program;
    const invocation = this.#createInvocation(name, args, idempotencyKey);
    await log.refresh();
    return this.program.withExecution(signal, async (execution) => {
      const recorded = log.returns.get(invocation.id);
      if (recorded) return recorded.result;
      const running = execution.invoke(invocation, {
        kind: 'callback',
        taint: collectTaint(this.context.call.request),
      });
      for (;;) {
        const calls = log.listCallsWithin(invocation.id).map((call) => toStepCall(this.context, log, call));
        if (calls.length > 0) throw new OperationSuspended({ calls: await Promise.all(calls) });
        const reply = await Promise.race([running, execution.awaitChange(signal)]);
        if (reply) return readReply(reply);
      }
    });
  }

  #createInvocation(name: string, args: JsonObject, key: string): Invocation {
    return { id: key.replaceAll('-', '').slice(0, 24), call: this.call, function: name, args };
  }
}

function readReply({ result = null, error }: Reply): Json {
  if (error) throw toError(error);
  return result;
}
