// The `mcp()` builder, which describes an MCP server and its tools. Connections are made on a worker, by src/tools/mcp.

import { createHash } from 'node:crypto';
import { z } from 'zod';
import { EvercrewError } from '../../errors.js';
import { getOwn, type Json } from '../../json/json.js';
import { DefinitionError } from '../definition-error.js';
import { findDuplicates } from '../definition-names.js';
import { checkOptions, describeDefinition, is } from '../options/check-options.js';
import type { Duration } from '../options/duration.js';
import { type Tool, tool } from '../tool.js';
import { checkMcpAuth, type McpBearerToken, type McpClientCredentials } from './mcp-auth-options.js';
import { extractToolOptions, type PrebuiltToolOptions } from './prebuilt-tool-options.js';
import { type ToolSettingsOption, toolSettingsSchema } from './tool-settings.js';

type AnyArguments = z.ZodType<Record<string, unknown>, Record<string, unknown>>;

/** Options for one tool of an MCP server. They override what the server declares. */
export interface McpToolOptions<Schema extends z.ZodType = AnyArguments> extends PrebuiltToolOptions<Schema> {
  /** Replaces the server's schema. With `server.tool()` and no `input`, any object is passed on. */
  input?: Schema;
  /**
   * How files in a result are returned. With `base64`, the result is `{ text, data, files }` and holds the bytes and
   * the full text. Links and embedded resources are then in `resources`. Default: `describe`, a line for each file.
   */
  binary?: 'describe' | 'base64';
}

/** The options that every MCP server takes. */
interface McpCommonOptions {
  /**
   * The server's name, which prefixes the names of its tools, as in `github__create_issue`. It has up to 24 characters.
   * A tool name that providers would refuse is cleaned, shortened and given a digest.
   */
  name: string;
  /** The only tools that agents get, by their names on the server. `*` matches any text. Default: all. */
  allow?: readonly string[];
  /** Tools that agents do not get, even if `allow` matches them. */
  deny?: readonly string[];
  /** Options for individual tools, by their names on the server. */
  tools?: Readonly<Record<string, Omit<McpToolOptions, 'exclusive' | 'taskQueue'>>>;
  /** The approval rule of every tool that sets none of its own. Default: false. */
  approval?: McpToolOptions['approval'];
  /** Treats the server's results and tool descriptions as untrusted content. Default: true. */
  untrusted?: boolean;
  /** The time limit for one call. Default: `'5m'`. */
  timeout?: Duration;
  /** The time limit for starting the server and listing its tools. Default: `'30s'`. */
  connectTimeout?: Duration;
}

/** The options of an MCP server that the worker starts as a program. */
export interface McpStdioOptions {
  /** The program to start. No shell is used. */
  command: string;
  /** The program's arguments. Default: none. */
  args?: readonly string[];
  /**
   * The program's environment. Only a few basic variables, such as `PATH` and `HOME`, are inherited. A function is
   * called each time the worker connects.
   */
  env?: ToolSettingsOption;
  /** The program's working directory. Default: the project's folder. */
  cwd?: string;
  url?: never;
}

/** The options of an MCP server that the worker reaches over HTTP. */
export interface McpHttpOptions {
  /** A streamable HTTP endpoint. */
  url: string;
  /** Headers that are sent with each request. A function is called on the worker. Default: none. */
  headers?: ToolSettingsOption;
  /** A bearer token, or OAuth client credentials with which the worker gets and renews tokens. Default: none. */
  auth?: McpBearerToken | McpClientCredentials;
  command?: never;
}

/** The options of `mcp()`: a `command` to start, or a `url` to connect to. */
export type McpOptions = McpCommonOptions & (McpStdioOptions | McpHttpOptions);

/** What `mcp()` returns. */
export interface McpServer {
  /** Identifies this definition as an MCP server. */
  readonly kind: 'mcp';
  /** @internal */
  readonly options: McpOptions;
  /** Returns one of the server's tools, for an `.action` or a `tools` list. `allow` and `deny` do not apply. */
  tool<Schema extends z.ZodType = AnyArguments>(name: string, options?: McpToolOptions<Schema>): Tool<Schema, Json>;
}

/** A tool of an MCP server. Its `run` only throws: the worker calls the server that `mcp` names instead. */
export interface McpTool extends Tool {
  readonly mcp: { server: McpServer; name: string; binary?: McpToolOptions['binary'] };
}

// A server's name cannot contain a double underscore, so the prefixed tool names of two servers never collide.
const serverNameSchema = z
  .string()
  .max(24)
  .regex(
    /^[A-Za-z][A-Za-z0-9]*([_-][A-Za-z0-9]+)*$/,
    'expected letters and digits, with single hyphens or underscores',
  );

const commonOptionSchemas = {
  allow: z.array(is.text).min(1),
  deny: z.array(is.text),
  tools: z.record(z.string(), z.looseObject({ exclusive: z.never().optional(), taskQueue: z.never().optional() })),
  approval: z.unknown(),
  untrusted: is.flag,
  timeout: is.duration,
  connectTimeout: is.duration,
};

/**
 * Describes an MCP server. Nothing starts or connects until a worker needs it.
 *
 * The tool list is read again when the server announces a change, or after a minute once no call is in flight.
 * Descriptions are cut at 2,000 characters and stripped of invisible ones, and the server's `instructions` are not
 * used. A server that also speaks a revision before 2026-07-28 is spoken to in the older one, and a program that does
 * not is started twice on connecting.
 *
 * A whole number that JavaScript cannot hold arrives as text if the server repeats its structured content as JSON text,
 * and is otherwise rounded. A tool that stops to ask for input fails with `mcp_error`, and one that asks only to be
 * called again with its `requestState` is called until it finishes or times out. A call that times out or is cancelled
 * is cancelled on the server too.
 */
export function mcp(options: McpOptions): McpServer {
  const subject = describeDefinition('mcp', options);
  if (options?.url !== undefined) {
    const url = z
      .url({ protocol: /^https?$/, error: 'expected an http or https URL' })
      .regex(/^\w+:\/\/[^/@]*([/?]|$)/, 'put the user name and password in headers');
    checkOptions(
      subject,
      options,
      { name: serverNameSchema, url },
      { ...commonOptionSchemas, headers: toolSettingsSchema, auth: z.unknown() },
    );
    checkMcpAuth(subject, options);
  } else {
    if (options?.name && options.command === undefined)
      throw new DefinitionError([`${subject}: give it a command or a url.`]);
    const optional = { ...commonOptionSchemas, args: z.array(z.string()), env: toolSettingsSchema, cwd: is.text };
    checkOptions(subject, options, { name: serverNameSchema, command: is.text }, optional);
  }
  const server: McpServer = Object.freeze({
    kind: 'mcp',
    options,
    tool: (name, toolOptions) => defineMcpTool(server, name, toolOptions as McpToolOptions) as never,
  } satisfies McpServer);
  // Defining the tools now reports a mistake in their options at once, instead of when a run first uses the server.
  defineMcpTool(server, '*');
  const [duplicate] = findDuplicates(Object.keys(options.tools ?? {}).map((name) => defineMcpTool(server, name).name));
  if (duplicate) throw new DefinitionError([`${subject}: two tools are named "${duplicate}".`]);
  return server;
}

/**
 * Returns a tool name that providers accept. The name does not depend on the server's other tools, so it is the same on
 * every worker.
 */
function toProviderToolName(server: string, name: string): string {
  const qualified = `${server}__${name}`;
  if (/^[\w-]{1,64}$/.test(qualified)) return qualified;
  return `${qualified.replace(/[^\w-]/g, '_').slice(0, 55)}_${createHash('sha256').update(name).digest('hex').slice(0, 8)}`;
}

/**
 * Defines one tool of a server. In rising order of precedence, its options come from the server's own listing
 * (`listed`), the options of `mcp()`, the entry in their `tools`, and `toolOptions`.
 */
export function defineMcpTool(
  server: McpServer,
  name: string,
  toolOptions: McpToolOptions = {},
  listed?: { description: string; input: z.ZodType },
): McpTool {
  const { name: prefix, tools, approval, untrusted = true, timeout = '5m' } = server.options;
  if (!is.text.safeParse(name).success)
    throw new DefinitionError([`mcp "${prefix}": tool() needs the name of a tool.`]);
  const layers: McpToolOptions[] = [getOwn(tools, name) ?? {}, toolOptions];
  const ownOptions = { input: is.schema, binary: z.enum(['describe', 'base64']) };
  const [configuredOptions, explicitOptions] = layers.map((layer) =>
    extractToolOptions(`mcp "${prefix}", tool "${name}"`, layer, {}, ownOptions),
  );
  const definition = tool<z.ZodType, unknown>({
    name: toProviderToolName(prefix, name),
    description: listed?.description || `A tool of the MCP server "${prefix}".`,
    approval,
    untrusted,
    timeout,
    ...configuredOptions,
    ...explicitOptions,
    input: toolOptions.input ?? layers[0]?.input ?? listed?.input ?? z.looseObject({}),
    run: () => {
      throw new EvercrewError('mcp_not_connected', `Only an agent or an .action can call a tool of "${prefix}".`);
    },
  });
  return Object.freeze({ ...definition, mcp: { server, name, binary: toolOptions.binary ?? layers[0]?.binary } });
}

export const mcpServersSchema: z.ZodType = z
  .array(is.definition('mcp'))
  .refine(
    (servers) => findDuplicates((servers as McpServer[]).map(({ options }) => options.name)).length === 0,
    'two servers have the same name',
  );
