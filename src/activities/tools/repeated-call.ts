import type { Tool } from '../../define/tool.js';
import { isAgentCaller, type ToolCallRequest } from '../../protocol/operation-payloads.js';
import { warnOperator } from '../../telemetry/log.js';
import { resolveAgent } from '../agent/resolve-agent.js';
import type { OperationContext, WorkerEnvironment } from '../operation-context.js';

const warnedTools = new WeakMap<WorkerEnvironment, Set<Tool['name']>>();

/**
 * A tool that declares no `effect` counts as `once`, so an agent that polls it gets the first answer every time. This
 * warns the tool's author, with one event for each run and one log line for each worker.
 */
export async function reportRepeatedCall(
  context: OperationContext,
  { by, tool: { name }, repeat }: ToolCallRequest,
): Promise<void> {
  if (!repeat || !isAgentCaller(by)) return;
  const definition = (await resolveAgent(context, by.seat)).tools.find((tool) => tool.name === name);
  if (!definition || definition.effect !== undefined) return;

  const event = context.createEvent('tool.repeated', { tool: name, agent: by.agent });
  // The store keeps one event for each id within a run.
  await context.writeEvents([{ ...event, id: `tool.repeated|${name}` }]);
  const names = warnedTools.get(context.worker) ?? new Set();
  warnedTools.set(context.worker, names);
  if (names.has(name)) return;
  names.add(name);
  warnOperator(
    `An agent called ${name} again with the same arguments and was given the first result, as the tool declares no effect. ` +
      "If it only reads, declare effect: 'read'. Otherwise declare effect: 'once'.",
    { runId: context.call.run.id, tool: name },
  );
}
