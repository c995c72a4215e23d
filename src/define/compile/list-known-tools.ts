// Lists the tools that the definitions name, without connecting to any MCP server.

import type { Agent } from '../agent.js';
import { listCrewMembers } from '../crew-definition.js';
import { listStepTools } from '../steps/step-targets.js';
import type { Tool } from '../tool.js';
import type { Catalogue } from './catalogue.js';

/** Lists an agent's tools. A stand-in named `server__*` represents the MCP tools that have no options of their own. */
export function listAgentTools({ tools = [], mcps = [] }: Agent): Tool[] {
  const mcpTools = mcps.flatMap((server) => [
    ...Object.keys(server.options.tools ?? {}).map((name) => server.tool(name)),
    { ...server.tool('*'), name: `${server.options.name}__*` },
  ]);
  return [...tools, ...mcpTools];
}

/** Lists every known tool of a project, in an order that is the same on every worker. */
export function listProjectTools(catalogue: Catalogue): Tool[] {
  const tools = [...catalogue.values()].flatMap(({ kind, definition }) =>
    kind === 'crew'
      ? [
          ...listCrewMembers(definition).flatMap(listAgentTools),
          ...definition.tasks.flatMap((task) => task.tools ?? []),
        ]
      : definition.steps.flatMap((step) =>
          step.method === 'agent' ? listAgentTools(step.agent) : listStepTools(step),
        ),
  );
  return [...new Set(tools)];
}
