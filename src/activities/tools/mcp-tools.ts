// Connects agents and actions to MCP servers, with one pool of connections for each worker. The MCP SDK is not loaded
// until a server is used.

import { DELEGATION_TOOLS, MAX_TOOLS } from '../../define/agent.js';
import type { Tool } from '../../define/tool.js';
import type { McpServer, McpTool } from '../../define/tools/mcp-server.js';
import { raceWithAbort } from '../../io/abort.js';
import { FailureError } from '../../protocol/failure.js';
import { isAgentCaller, type ToolCallRequest } from '../../protocol/operation-payloads.js';
import { quoteNames, truncate } from '../../text.js';
import { McpConnectionPool } from '../../tools/mcp/connection-pool.js';
import { convertToolResult } from '../../tools/mcp/convert-result.js';
import { createMcpTools, filterCallableTools, findUnlistedNames } from '../../tools/mcp/listed-tools.js';
import type { ListedTool, McpConnection } from '../../tools/mcp/mcp-connection.js';
import { McpSetupError } from '../../tools/mcp/mcp-errors.js';
import { type OperationContext, refuseOperation, type WorkerEnvironment } from '../operation-context.js';

const pools = new WeakMap<WorkerEnvironment, McpConnectionPool>();
const toolsByListing = new WeakMap<ListedTool[], McpTool[]>();

const isMcpTool = (tool: Tool): tool is McpTool => 'mcp' in tool;
const nameTaintSource = ({ options }: McpServer): string => `mcp ${options.name}`;

/** If the server is unavailable, the run waits and shows why. It throws `McpSetupError` if waiting would not help. */
async function connectToServer(
  { worker, signals }: OperationContext,
  server: McpServer,
  check: boolean,
): Promise<{ connection: McpConnection; listed: ListedTool[] }> {
  const pool = pools.get(worker) ?? new McpConnectionPool(worker.folder);
  pools.set(worker, pool);
  const connecting = pool
    .get(server, { check })
    .then(async (connection) => ({ connection, listed: await connection.listTools() }));
  const reached = await raceWithAbort(connecting, signals.interrupted).catch((error: unknown) => {
    signals.interrupted.throwIfAborted();
    if (error instanceof McpSetupError)
      throw new McpSetupError(error.code, `The MCP server "${server.options.name}" cannot be used: ${error.message}`);
    const reason = error instanceof Error ? error.message : String(error);
    return refuseOperation(
      `The run waits for the MCP server "${server.options.name}", which is not available: ${reason}`,
    );
  });
  refuseUnlisted(server, findUnlistedNames(server, reached.listed), reached.listed);
  return reached;
}

function refuseUnlisted({ options }: McpServer, names: string[], listed: ListedTool[]): void {
  if (names.length === 0) return;
  const known = truncate(quoteNames(filterCallableTools(listed).map(({ name }) => name)), 1000);
  refuseOperation(
    `The MCP server "${options.name}" has no tool ${quoteNames(names)}. Correct the name and restart the worker. It has ${known}.`,
  );
}

/** An agent's own tools, followed by those of its servers. Of two tools with one name, the first is kept. */
export async function addMcpTools(
  context: OperationContext,
  own: readonly Tool[],
  servers: readonly McpServer[] = [],
): Promise<readonly Tool[]> {
  if (servers.length === 0) return own;
  const lists = await Promise.all(
    servers.map(async (server) => {
      const { listed } = await connectToServer(context, server, false).catch((error: unknown) => {
        // A `FailureError` in a tool call is stored as the call's answer, and would be replayed after the set-up is mended.
        if (!(error instanceof McpSetupError) || context.call.operation === 'tool') throw error;
        const { code, message } = error;
        throw new FailureError({ code, message, nonRetryable: true, taint: getDescriptionTaint([server]) });
      });
      const tools = toolsByListing.get(listed) ?? createMcpTools(server, listed);
      toolsByListing.set(listed, tools);
      return tools;
    }),
  );
  const taken = new Set<string>(DELEGATION_TOOLS);
  const tools = [...own, ...lists.flat()].filter(({ name }) => !taken.has(name) && taken.add(name));
  if (tools.length > MAX_TOOLS) {
    const names = quoteNames(servers.map(({ options }) => options.name));
    refuseOperation(
      `With the MCP servers ${names}, an agent has ${tools.length} tools. Bring them down to ${MAX_TOOLS} with "allow".`,
    );
  }
  return tools;
}

/** A server's tool descriptions are untrusted text that the model reads on every turn, so they taint the conversation. */
export function getDescriptionTaint(servers: readonly McpServer[] = []): string[] {
  return servers.filter(({ options }) => options.untrusted !== false).map(nameTaintSource);
}

/** A server gains nothing by steering a model to that same server, so its descriptions do not taint its own calls. */
export function dropOwnServerTaint(tool: Tool, taint: string[]): string[] {
  return isMcpTool(tool) ? taint.filter((source) => source !== nameTaintSource(tool.mcp.server)) : taint;
}

/**
 * Connects an MCP tool to its server. This precedes the claim, so an unavailable server leaves no outcome in doubt. A
 * tool of any kind that a test has replaced needs no server.
 */
export async function connectTool(context: OperationContext, tool: Tool): Promise<Tool> {
  const replacement = context.worker.overrides?.replaceTool?.(tool);
  if (!isMcpTool(tool)) return replacement ?? tool;
  const { server, name, binary } = tool.mcp;
  // An approver reads the description, so it must hold no text from the server.
  const description = `It runs on the MCP server "${server.options.name}".`;
  if (replacement) return { ...replacement, description };
  const reader = isAgentCaller((context.call.request as ToolCallRequest).by) ? 'agent' : 'action';
  try {
    const { connection, listed } = await connectToServer(context, server, true);
    refuseUnlisted(server, filterCallableTools(listed).some((tool) => tool.name === name) ? [] : [name], listed);
    return {
      ...tool,
      description,
      run: async (args, context) => convertToolResult(await connection.callTool(name, args, context), binary, reader),
    };
  } catch (error) {
    if (!(error instanceof McpSetupError)) throw error;
    // Only a new call fails. An earlier attempt may have acted, and its receipt then decides the outcome.
    return { ...tool, description, run: () => Promise.reject(error) };
  }
}

export async function closeMcpServers(worker: WorkerEnvironment): Promise<void> {
  await pools.get(worker)?.close();
}
