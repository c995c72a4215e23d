// Checks the tool names that a test gives. A misspelt name would otherwise let the real tool run.

import { listProjectTools } from '../define/compile/list-known-tools.js';
import { DefinitionError } from '../define/definition-error.js';
import type { Project } from '../define/project.js';
import type { Tool } from '../define/tool.js';
import type { McpServer, McpTool } from '../define/tools/mcp-server.js';
import { quoteNames } from '../text.js';
import { McpConnectionPool } from '../tools/mcp/connection-pool.js';
import { createMcpTools } from '../tools/mcp/listed-tools.js';

/** `listProjectTools` has such an entry for the tools that an agent gets from an MCP server's own list. */
const isWildcard = (tool: Tool): tool is McpTool => tool.name.endsWith('__*');

export class ProjectTools {
  readonly #tools: Tool[];

  constructor(project: Project) {
    this.#tools = listProjectTools(project.catalogue);
  }

  /** The MCP servers that must be asked whether they have this tool, because no definition names it. */
  findServers(name: string): McpServer[] {
    if (this.#tools.some((tool) => tool.name === name && !isWildcard(tool))) return [];
    const wildcards = this.#tools.filter(isWildcard).filter((tool) => name.startsWith(tool.name.slice(0, -1)));
    return wildcards.map(({ mcp }) => mcp.server);
  }

  /** Connects to the MCP servers that may have these tools, and adds the tools that they list. */
  async addListedTools(subject: string, names: string[], folder: string): Promise<void> {
    const pool = new McpConnectionPool(folder);
    try {
      for (const server of new Set(names.flatMap((name) => this.findServers(name)))) {
        const listing = pool.get(server, { check: false }).then((connection) => connection.listTools());
        const listed = await listing.catch((error: Error) => {
          throw new DefinitionError([
            `${subject}: an agent gets the names and schemas of its tools from the MCP server "${server.options.name}", which is not available: ${error.message}`,
          ]);
        });
        this.#tools.push(...createMcpTools(server, listed));
      }
    } finally {
      await pool.close();
    }
  }

  /** Returns the tools of this name, of which a project may have several. Throws if it has none. */
  require(subject: string, name: string): Tool[] {
    const found = this.#tools.filter((tool) => tool.name === name && !isWildcard(tool));
    if (found.length > 0) return found;
    const known = quoteNames(new Set(this.#tools.map((tool) => tool.name)));
    throw new DefinitionError([`${subject}: the project has no tool ${JSON.stringify(name)}. It has ${known}.`]);
  }
}
