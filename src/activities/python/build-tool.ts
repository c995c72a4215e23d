import { findPolicy, type PythonProject } from '../../define/python/python-settings.js';
import { wrapJsonSchema } from '../../define/schema/wrap-json-schema.js';
import { type Tool, tool } from '../../define/tool.js';
import { isRecord, type JsonObject } from '../../json/json.js';
import type { ToolDescription } from '../../protocol/python-calls.js';
import type { CallFunctions } from './call-functions.js';

/** Pydantic validates the arguments in Python, just before the tool runs, so they are converted as CrewAI converts them. */
export function buildTool(described: ToolDescription, python: PythonProject, functions: CallFunctions): Tool {
  const { name, description, schema, resultAsAnswer, maxUsageCount } = described;
  const policy = findPolicy(python, described);
  const options = { isOnce: (policy.effect ?? 'once') === 'once', taint: policy.untrusted ? [`tool ${name}`] : [] };
  return tool({
    name,
    description,
    input: wrapJsonSchema(schema, requireObject),
    run: (args, context) => functions.runTool(described.function, args as JsonObject, options, context),
    resultAsAnswer,
    maxUsageCount: maxUsageCount ?? undefined,
    ...policy,
  });
}

async function requireObject(args: unknown): Promise<unknown> {
  if (!isRecord(args)) throw new Error('expected an object');
  return args;
}
