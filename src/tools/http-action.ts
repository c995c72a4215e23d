// The built-in tool that causes an effect with one HTTP request. Its main job is to tell three outcomes apart: the
// service answered, the request was never sent, or the outcome is unknown.
import { z } from 'zod';
import {
  type Awaitable,
  type CallContext,
  NonRetryableError,
  OutcomeUnknownError,
  type RunFacts,
} from '../define/call-context.js';
import { DefinitionError } from '../define/definition-error.js';
import { describeDefinition, is } from '../define/options/check-options.js';
import {
  fillPlaceholders,
  findAllPlaceholders,
  findEquivalentName,
  findRequiredPlaceholders,
} from '../define/placeholders.js';
import { toJsonSchema } from '../define/schema/zod-schemas.js';
import { type Tool, tool } from '../define/tool.js';
import { extractToolOptions, type PrebuiltToolOptions } from '../define/tools/prebuilt-tool-options.js';
import { findSecrets, redactSecrets } from '../define/tools/redact-secrets.js';
import { requireSettings, type ToolSettingsOption, toolSettingsSchema } from '../define/tools/tool-settings.js';
import { EvercrewError } from '../errors.js';
import { wasNeverSent } from '../io/network/never-sent.js';
import { proxyFetch } from '../io/network/proxy-fetch.js';
import { parseExactJson } from '../json/exact-json.js';
import { isRecord, type Json } from '../json/json.js';
import { quoteNames } from '../text.js';
import { createStatusError, describeRootCause, readUpTo } from './http-response.js';

const MAX_REPLY_BYTES = 1024 * 1024;

/** What `httpAction()` gives a model or a step. */
export interface HttpReply {
  /** The HTTP status code. */
  status: number;
  /** The body, parsed if it is JSON. A number that JavaScript would round, such as a 19-digit id, is given as text. */
  body: Json;
  /** Set if the body is over 1 MB or was cut off, so that `body` is only its start. */
  truncated?: true;
}

/** The options of `httpAction()`. */
export interface HttpActionOptions<Schema extends z.ZodType = z.ZodType>
  extends PrebuiltToolOptions<Schema, HttpReply> {
  /** The name by which a model calls the tool: up to 64 letters, digits, hyphens and underscores. */
  name: string;
  /** Tells a model, and an approver, what the tool does. */
  description: string;
  /** An object schema for the arguments. */
  input: Schema;
  /** The endpoint. Its path and query may hold `{placeholders}`, which are filled with the URL-encoded arguments. */
  url: string;
  /** The HTTP method. Default: `POST`. */
  method?: 'POST' | 'PUT' | 'PATCH' | 'DELETE';
  /** The headers of each request. A function is called on the worker for each request. Default: none. */
  headers?: ToolSettingsOption<[RunFacts]>;
  /** Returns the body: JSON, or `URLSearchParams` for a form. Default: the arguments that the URL does not use. */
  body?(args: z.output<Schema>, run: RunFacts): Awaitable<unknown>;
  /** Use `idempotent` only if the service honours `Idempotency-Key`. Default: `once`. */
  effect?: 'once' | 'idempotent';
}

/**
 * Creates a tool that sends a request to one endpoint, with the call's `Idempotency-Key`. The default `timeout` is
 * `'1m'`.
 */
export function httpAction<Schema extends z.ZodType>(options: HttpActionOptions<Schema>): Tool<Schema, HttpReply> {
  const subject = describeDefinition('httpAction', options);
  const toolOptions = extractToolOptions(
    subject,
    options,
    {
      input: is.schema,
      url: z
        .url({ protocol: /^https?$/, error: 'expected an http or https URL' })
        .regex(/^\w+:\/\/[^/?#{}@]+([/?]|$)/, 'the host cannot hold a placeholder or a password'),
    },
    {
      method: z.enum(['POST', 'PUT', 'PATCH', 'DELETE']),
      headers: toolSettingsSchema,
      body: is.function,
      effect: z.enum(['once', 'idempotent']),
    },
  );
  const { name, description, input, url, effect = 'once' } = options;
  const { properties } = toJsonSchema(input);
  const missingFields = findRequiredPlaceholders([url]).filter(
    (field) => !isRecord(properties) || !Object.hasOwn(properties, field),
  );
  if (missingFields.length > 0)
    throw new DefinitionError([`${subject}: the url needs ${quoteNames(missingFields)}, which input lacks.`]);
  return tool({
    untrusted: true,
    timeout: '1m',
    ...toolOptions,
    name,
    description,
    input,
    effect,
    run: (args, callContext) => sendRequest(options, args, callContext),
  });
}

/** Lists the names of the arguments that fill the URL's placeholders. */
function listUrlArguments(url: string, args: Record<string, unknown>): string[] {
  const supplied = findAllPlaceholders([url]).flatMap((name) => findEquivalentName(Object.keys(args), name) ?? []);
  return [...new Set([...findRequiredPlaceholders([url]), ...supplied])];
}

function fillUrl(url: string, args: Record<string, unknown>): string {
  const escaped = listUrlArguments(url, args).map((name) => {
    const value = args[name];
    const text = typeof value === 'string' || typeof value === 'number' || typeof value === 'boolean' ? `${value}` : '';
    // An empty value, "." or ".." would change the path however it is encoded.
    if (!/^\.{0,2}$/.test(text)) return [name, encodeURIComponent(text)] as const;
    throw new NonRetryableError(`"${name}" goes into a URL, so it cannot be empty, "." or "..".`, {
      code: 'bad_arguments',
    });
  });
  return fillPlaceholders(url, Object.fromEntries(escaped));
}

async function buildRequest<Schema extends z.ZodType>(
  options: HttpActionOptions<Schema>,
  args: z.output<Schema>,
  { run, idempotencyKey, signal }: CallContext,
): Promise<{ request: Request; secrets: string[] }> {
  const { url, method = 'POST' } = options;
  const fields = args as Record<string, unknown>;
  const urlArguments = listUrlArguments(url, fields);
  const bodyFields = Object.entries(fields).filter(([name]) => !urlArguments.includes(name));
  const defaultBody = method === 'DELETE' && bodyFields.length === 0 ? undefined : Object.fromEntries(bodyFields);
  const content = options.body ? await options.body(args, run) : defaultBody;
  const body = content instanceof URLSearchParams ? content : (JSON.stringify(content) as string | undefined);

  const userHeaders = requireSettings(
    'headers',
    typeof options.headers === 'function' ? await options.headers(run) : options.headers,
  );
  const headers = new Headers(userHeaders);
  if (typeof body === 'string' && !headers.has('content-type')) headers.set('content-type', 'application/json');
  headers.set('idempotency-key', idempotencyKey);
  return {
    // Following a redirect would send the request, with its secret headers, to a second endpoint.
    request: new Request(fillUrl(url, fields), { method, headers, body, signal, redirect: 'manual' }),
    secrets: findSecrets([...Object.entries(userHeaders), ...new URL(url).searchParams]),
  };
}

async function sendRequest<Schema extends z.ZodType>(
  options: HttpActionOptions<Schema>,
  args: z.output<Schema>,
  callContext: CallContext,
): Promise<HttpReply> {
  const { request, secrets } = await buildRequest(options, args, callContext);
  const origin = new URL(request.url).origin;
  // An idempotent request is safe to retry, so only a `once` request reports an unknown outcome.
  const markOutcomeUnknown = (error: EvercrewError): EvercrewError =>
    options.effect === 'idempotent' ? error : new OutcomeUnknownError(error.message);

  const response = await proxyFetch(request).catch((cause: unknown) => {
    callContext.signal.throwIfAborted();
    const error = new EvercrewError(
      'unreachable',
      `${origin} did not answer: ${redactSecrets(describeRootCause(cause), secrets)}.`,
    );
    throw wasNeverSent(cause) ? error : markOutcomeUnknown(error);
  });
  const { status } = response;
  // The status already gives the outcome, so a body that breaks off is only marked as truncated.
  const { bytes, truncated } = await readUpTo(response.body, MAX_REPLY_BYTES).catch(() => ({
    bytes: '',
    truncated: true,
  }));
  const text = redactSecrets(bytes.toString(), secrets);
  if (status < 300 || status === 303)
    return { status, body: parseBody(text, response), ...(truncated && { truncated }) };
  const error = createStatusError(status, origin, text);
  // A 5xx may come after the effect, and a 302 may mean either "done, look here" or "log in first".
  throw status >= 500 || status === 302 ? markOutcomeUnknown(error) : error;
}

function parseBody(text: string, { headers }: Response): Json {
  try {
    return headers.get('content-type')?.includes('json') ? parseExactJson(text).value : text;
  } catch {
    return text;
  }
}
