// Finds the deployed tool that made a recorded effect. Tools in different flows or agents may share a name.

import { listProjectTools } from '../../define/compile/list-known-tools.js';
import { planTool, type Tool } from '../../define/tool.js';
import type { EffectRecord } from '../../store/receipt-types.js';
import type { OperationContext } from '../operation-context.js';
import { resolveToolCall } from '../tools/prepare-tool-call.js';

export function listNamedTools({ project }: OperationContext, { tool }: EffectRecord): Tool[] {
  return listProjectTools(project.catalogue).filter(({ name }) => name === tool);
}

/** Returns nothing if the project has no such tool, or if it cannot be told which of several made the call. */
export async function findEffectTool(context: OperationContext, effect: EffectRecord): Promise<Tool | undefined> {
  const [first, another] = listNamedTools(context, effect);
  if (!first || !another) return first && (context.worker.overrides?.replaceTool?.(first) ?? first);
  const by = effect.origin?.by;
  return by && (await resolveToolCall(context, { by, tool: planTool(first), args: {} })).tool;
}
