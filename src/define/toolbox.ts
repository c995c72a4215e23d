import type { Agent } from './agent.js';
import type { Catalogue } from './catalogue.js';
import { membersOf } from './plan-crew.js';
import type { Tool } from './tool.js';

/** An agent's tools, as far as they are known with nothing connected: `name__*` stands for the rest of an MCP server's. */
export function knownToolsOf({ tools = [], mcps = [] }: Agent): Tool[] {
  const served = mcps.flatMap((server) => [
    ...Object.keys(server.options.tools ?? {}).map((name) => server.tool(name)),
    { ...server.tool('*'), name: `${server.options.name}__*` },
  ]);
  return [...tools, ...served];
}

/** Every known tool of a project, in an order that is the same on every worker. */
export function toolsIn(catalogue: Catalogue): Tool[] {
  const tools = [...catalogue.values()].flatMap(({ kind, definition }) =>
    kind === 'crew'
      ? [...membersOf(definition).flatMap(knownToolsOf), ...definition.tasks.flatMap((task) => task.tools ?? [])]
      : definition.steps.flatMap((step) =>
          step.method === 'action' ? [step.tool] : step.method === 'agent' ? knownToolsOf(step.agent) : [],
        ),
  );
  return [...new Set(tools)];
}
