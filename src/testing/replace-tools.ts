// Replaces the functions of a tool that reach its service. The rest of the definition is its policy, and stays.

import type { CallContext, FileAccess } from '../define/call-context.js';
import { DefinitionError } from '../define/definition-error.js';
import { checkOptions, is } from '../define/options/check-options.js';
import type { Reconciled, Tool, ToolContext } from '../define/tool.js';
import type { ProjectTools } from './project-tools.js';

/** What stands in for a tool. The arguments have passed the tool's own schema. */
export interface ToolReplacement {
  /** Is called in place of the tool's `run`. */
  run(args: unknown, context: ToolContext & FileAccess): unknown;
  /** Is called in place of the tool's `reconcile`. Default: it cannot tell, so a person is asked. */
  reconcile?(args: unknown, context: CallContext): Reconciled | PromiseLike<Reconciled>;
  /** Is called in place of the tool's `undo`. Default: it succeeds and does nothing. */
  undo?(args: unknown, result: unknown, context: CallContext & FileAccess): unknown;
}

export type ToolReplacements = Readonly<Record<string, ToolReplacement | ToolReplacement['run']>>;

/** Checks the replacements against the project, and returns them by name. `owner` names them in errors. */
export async function resolveReplacements(
  given: ToolReplacements,
  projectTools: ProjectTools,
  folder: string,
  owner = 'testEnvironment, tools',
): Promise<Map<string, ToolReplacement>> {
  await projectTools.addListedTools(owner, Object.keys(given), folder);
  const replacements = new Map<string, ToolReplacement>();
  for (const [name, value] of Object.entries(given)) {
    const tools = projectTools.require(owner, name);
    const replacement = typeof value === 'function' ? { run: value } : value;
    const subject = `${owner}.${name}`;
    checkOptions(subject, replacement, { run: is.runFunction }, { reconcile: is.function, undo: is.function });
    for (const field of ['reconcile', 'undo'] as const) {
      if (replacement[field] && !tools.some((tool) => tool[field]))
        throw new DefinitionError([`${subject}: the tool has no ${field}, so its replacement cannot have one.`]);
    }
    replacements.set(name, replacement);
  }
  return replacements;
}

/** The real `reconcile` and `undo` are never kept, because they would ask the service about a call that it never got. */
export function applyReplacement(tool: Tool, replacement: ToolReplacement): Tool {
  const { run, reconcile = refuseToReconcile, undo = () => {} } = replacement;
  return { ...tool, run, reconcile: tool.reconcile && reconcile, undo: tool.undo && undo } as Tool;
}

function refuseToReconcile(): never {
  throw new Error('The test has replaced this tool, and has given it no reconcile.');
}
