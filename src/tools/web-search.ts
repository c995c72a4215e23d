// The built-in tool that searches the web through a provider's API.
import { setTimeout as sleep } from 'node:timers/promises';
import { z } from 'zod';
import { type Awaitable, NonRetryableError } from '../define/call-context.js';
import { is } from '../define/options/check-options.js';
import { type Tool, tool } from '../define/tool.js';
import { extractToolOptions, type PrebuiltToolOptions } from '../define/tools/prebuilt-tool-options.js';
import { redactSecrets } from '../define/tools/redact-secrets.js';
import { EvercrewError } from '../errors.js';
import { proxyFetch } from '../io/network/proxy-fetch.js';
import { truncate } from '../text.js';
import { createStatusError, describeRootCause, readUpTo } from './http-response.js';
import { SEARCH_PROVIDERS, type SearchRequest, type SearchResult } from './search-providers.js';

export type { SearchResult };

const MAX_REPLY_BYTES = 4 * 1024 * 1024;
const MAX_ATTEMPTS = 4;
const MAX_RETRY_AFTER_MS = 5000;

interface SearchResponse {
  status: number;
  text: string;
  retryAfterMs: number;
}

const input = z.object({ query: z.string().trim().min(1).max(400).describe('What to search for.') });

/** The options of `webSearchTool()`. */
export interface WebSearchOptions extends PrebuiltToolOptions<typeof input, SearchResult[]> {
  /** The provider whose search API is called. */
  provider: 'brave' | 'serper' | 'tavily';
  /** The provider's key. Default: `BRAVE_API_KEY`, `SERPER_API_KEY` or `TAVILY_API_KEY`, read on the worker at each call. */
  apiKey?: string | (() => Awaitable<string | undefined>);
  /** The maximum number of results of one search, up to 20. Default: 5. */
  maxResults?: number;
  /** The search URL, for a gateway or a test. Default: the provider's own. */
  endpoint?: string;
}

/**
 * Creates a tool that searches the web through a provider's API. A search that gets a 429 is made up to four times,
 * unless the provider asks for a wait of over five seconds.
 */
export function webSearchTool(options: WebSearchOptions): Tool<typeof input, SearchResult[]> {
  return tool({
    name: 'web_search',
    description: 'Searches the web. Returns the title, the URL and a short passage of each page found.',
    effect: 'read',
    untrusted: true,
    timeout: '30s',
    ...extractToolOptions(
      'webSearchTool',
      options,
      { provider: z.enum(Object.keys(SEARCH_PROVIDERS)) },
      {
        apiKey: z.union([z.string(), is.function], 'expected a key, or a function that returns one'),
        maxResults: is.count.max(20),
        endpoint: z.url({ protocol: /^https?$/ }),
      },
    ),
    input,
    run: ({ query }, { signal }) => searchWeb(options, query, signal),
  });
}

async function searchWeb(options: WebSearchOptions, query: string, signal: AbortSignal): Promise<SearchResult[]> {
  const provider = SEARCH_PROVIDERS[options.provider];
  const { apiKey = process.env[provider.keyVariable], maxResults = 5, endpoint = provider.endpoint } = options;
  const key = (typeof apiKey === 'function' ? await apiKey() : apiKey)?.trim();
  const service = `The search provider ${options.provider}`;
  if (!key)
    throw new NonRetryableError(`${service} needs a key. Set ${provider.keyVariable} on the worker.`, {
      code: 'missing_key',
    });

  const send = () =>
    sendSearchRequest(endpoint, provider.buildRequest(query, maxResults, key), signal).catch((error: unknown) => {
      signal.throwIfAborted();
      throw new EvercrewError(
        'unreachable',
        `${service} cannot be reached: ${redactSecrets(describeRootCause(error), [key])}.`,
      );
    });
  const { status, text: rawText } = await retryWhileRateLimited(send, signal);
  const text = redactSecrets(rawText, [key]);
  // Brave answers a wrong key with 422.
  if (status === 401 || status === 403 || (status === 422 && text.includes('SUBSCRIPTION_TOKEN_INVALID')))
    throw createStatusError(status, service, `Check ${provider.keyVariable}. ${text}`);
  if (status >= 300) throw createStatusError(status, service, text);

  try {
    return provider.responseSchema
      .parse(JSON.parse(text))
      .slice(0, maxResults)
      .map(({ title, url, snippet }) => ({ title: truncate(title, 300), url, snippet: truncate(snippet, 2000) }));
  } catch {
    throw new EvercrewError(
      'bad_reply',
      `${service} answered with something other than results: ${truncate(text, 200)}`,
    );
  }
}

/**
 * An agent makes several searches at once, and Brave's smallest plan allows one a second.
 * p-retry does not fit, because each delay comes from the response's `Retry-After`.
 */
async function retryWhileRateLimited(
  send: () => Promise<SearchResponse>,
  signal: AbortSignal,
): Promise<SearchResponse> {
  for (let attempt = 1; ; attempt++) {
    const response = await send();
    const mayRetry = response.status === 429 && response.retryAfterMs <= MAX_RETRY_AFTER_MS && attempt < MAX_ATTEMPTS;
    if (!mayRetry) return response;
    await sleep(response.retryAfterMs * (1 + Math.random() / 2), undefined, { signal });
  }
}

async function sendSearchRequest(
  endpoint: string,
  { headers, parameters = {}, body }: SearchRequest,
  signal: AbortSignal,
): Promise<SearchResponse> {
  const url = new URL(endpoint);
  for (const [name, value] of Object.entries(parameters)) url.searchParams.set(name, value);
  const response = await proxyFetch(url, {
    ...(body && { method: 'POST', body: JSON.stringify(body) }),
    headers: { accept: 'application/json', ...(body && { 'content-type': 'application/json' }), ...headers },
    // Following a redirect would send the API key to another address.
    redirect: 'manual',
    signal,
  });
  const { bytes } = await readUpTo(response.body, MAX_REPLY_BYTES);
  const retryAfterMs = Number(response.headers.get('retry-after') ?? 1) * 1000;
  return { status: response.status, text: bytes.toString(), retryAfterMs };
}
