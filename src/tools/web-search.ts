import { z } from 'zod';
import { NonRetryableError } from '../define/context.js';
import { type Awaitable, is } from '../define/options.js';
import { type UsualOptions, usualOptions } from '../define/ready-made.js';
import { type Tool, tool } from '../define/tool.js';
import { withoutSecrets } from '../define/tool-secrets.js';
import { EvercrewError } from '../plan/failure.js';
import { clip } from '../plan/json.js';
import { readUpTo, rootCause, statusError } from './response.js';
import { SEARCH_PROVIDERS, type SearchResult } from './search-providers.js';

export type { SearchResult };

const LARGEST_REPLY_BYTES = 4 * 1024 * 1024;

const input = z.object({ query: z.string().trim().min(1).max(400).describe('What to search for.') });

export interface WebSearchOptions extends UsualOptions<typeof input, SearchResult[]> {
  provider: keyof typeof SEARCH_PROVIDERS;
  /** Default: `BRAVE_API_KEY`, `SERPER_API_KEY` or `TAVILY_API_KEY`, read on the worker at each call. */
  apiKey?: string | (() => Awaitable<string | undefined>);
  /** Up to 20. Default: 5. */
  maxResults?: number;
  /** Replaces the provider's search URL, for a gateway or a test. */
  endpoint?: string;
}

/** Searches the web through a provider's API. */
export function webSearchTool(options: WebSearchOptions): Tool<typeof input, SearchResult[]> {
  return tool({
    name: 'web_search',
    description: 'Searches the web. Returns the title, the URL and a short passage of each page found.',
    effect: 'read',
    untrusted: true,
    timeout: '30s',
    ...usualOptions(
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
    run: ({ query }, { signal }) => search(options, query, signal),
  });
}

async function search(options: WebSearchOptions, query: string, signal: AbortSignal): Promise<SearchResult[]> {
  const provider = SEARCH_PROVIDERS[options.provider];
  const { apiKey = process.env[provider.variable], maxResults = 5, endpoint = provider.endpoint } = options;
  const key = (typeof apiKey === 'function' ? await apiKey() : apiKey)?.trim();
  const who = `The search provider ${options.provider}`;
  if (!key)
    throw new NonRetryableError(`${who} needs a key. Set ${provider.variable} on the worker.`, { code: 'missing_key' });

  const { headers, parameters = {}, body } = provider.request(query, maxResults, key);
  const url = new URL(endpoint);
  for (const [name, value] of Object.entries(parameters)) url.searchParams.set(name, value);
  const { status, text } = await fetch(url, {
    ...(body && { method: 'POST', body: JSON.stringify(body) }),
    headers: { accept: 'application/json', ...(body && { 'content-type': 'application/json' }), ...headers },
    // A redirect would take the key along.
    redirect: 'manual',
    signal,
  })
    .then(async ({ status, body }) => {
      const { bytes } = await readUpTo(body, LARGEST_REPLY_BYTES);
      return { status, text: withoutSecrets(bytes.toString(), [key]) };
    })
    .catch((error: unknown) => {
      signal.throwIfAborted();
      throw new EvercrewError('unreachable', `${who} cannot be reached: ${withoutSecrets(rootCause(error), [key])}.`);
    });
  if (status === 401 || status === 403) throw statusError(status, who, `Check ${provider.variable}. ${text}`);
  if (status >= 300) throw statusError(status, who, text);

  try {
    return provider.results
      .parse(JSON.parse(text))
      .slice(0, maxResults)
      .map(({ title, url, snippet }) => ({ title: clip(title, 300), url, snippet: clip(snippet, 2000) }));
  } catch {
    throw new EvercrewError('bad_reply', `${who} answered with something other than results: ${clip(text, 200)}`);
  }
}
