// The built-in tool that downloads a web page and gives a model its text.
import { once } from 'node:events';
import { Worker } from 'node:worker_threads';
import { z } from 'zod';
import { NonRetryableError } from '../define/call-context.js';
import { is } from '../define/options/check-options.js';
import { type Tool, tool } from '../define/tool.js';
import { extractToolOptions, type PrebuiltToolOptions } from '../define/tools/prebuilt-tool-options.js';
import { truncate } from '../text.js';
import { type AddressRules, isCidrRange, isHostPattern } from './address-rules.js';
import { download } from './download.js';
import { type Excerpt, offsetInput, takeExcerpt } from './excerpt.js';

/** A page without a media type is treated as text too. */
const TEXT_MEDIA_TYPE = /^$|^text\/|[/+](json|xml|yaml|javascript)$/;

const input = z.object({
  url: z
    .string()
    .max(4000)
    .refine((url) => URL.canParse(url), 'expected a whole URL, beginning with https:// or http://')
    .describe('The address of the page, beginning with https:// or http://.'),
  offset: offsetInput,
});

/** What `fetchPageTool()` gives a model. */
export interface Page extends Excerpt {
  /** The final URL, after redirects. */
  url: string;
  /** The page is larger than `maxBytes`, and only its start was read. */
  truncated?: true;
}

/** The options of `fetchPageTool()`. */
export interface FetchPageOptions extends AddressRules, PrebuiltToolOptions<typeof input, Page> {
  /** The maximum number of bytes that are read of a page, after decompression. Default: 2 MB. */
  maxBytes?: number;
  /** The maximum number of characters in one result. Default: 20,000. */
  maxCharacters?: number;
}

const hostSchema = z.string().refine(isHostPattern, "expected a host, such as 'example.com' or '*.example.com'");
const hostOrRangeSchema = z.string().refine((pattern) => isHostPattern(pattern) || isCidrRange(pattern));
const optionSchemas = {
  hosts: z.array(hostSchema).min(1),
  allowPrivate: z.custom(
    (value) => z.union([is.flag, z.array(hostOrRangeSchema)]).safeParse(value).success,
    'expected true, or a list of hosts, addresses and CIDR ranges, without ports',
  ),
  resolver: is.function,
  maxBytes: is.count,
  maxCharacters: is.count,
};

/**
 * Creates a tool that fetches a web page as readable text. Each link's target is given in brackets, and scripts,
 * styles, images and `<nav>` are dropped. Each piece of a long page is a new request. The default `timeout` is `'30s'`.
 */
export function fetchPageTool(options: FetchPageOptions = {}): Tool<typeof input, Page> {
  return tool({
    name: 'fetch_page',
    description: 'Fetches a web page and returns its text, with the target of each link in brackets.',
    effect: 'read',
    untrusted: true,
    // Injected instructions could leak anything that the agent knows by putting it in a URL.
    whenTainted: 'ask',
    timeout: '30s',
    ...extractToolOptions('fetchPageTool', options, {}, optionSchemas),
    input,
    run: ({ url, offset }, { signal }) => fetchPage(options, new URL(url), offset, signal),
  });
}

async function fetchPage(
  options: FetchPageOptions,
  requestedUrl: URL,
  offset: number,
  signal: AbortSignal,
): Promise<Page> {
  const { maxBytes = 2 * 1024 * 1024, maxCharacters } = options;
  const { url, contentType, bytes, truncated } = await download(requestedUrl, options, maxBytes, signal);
  const mediaType = contentType.replace(/;.*/, '').trim().toLowerCase();
  if (!TEXT_MEDIA_TYPE.test(mediaType))
    throw new NonRetryableError(`The page is ${truncate(mediaType, 100)}, not text.`, { code: 'not_text' });
  // The decoder's tables are slow to load, and most programs never fetch a page.
  const { decodePage } = await import('./decode-page.js');
  const source = decodePage(bytes, contentType, truncated);
  const isHtml = mediaType.includes('html') || (mediaType === '' && /^\s*<(!doctype )?html/i.test(source));
  const text = isHtml ? await convertHtmlToText(source, url, signal) : source;
  return { url: url.href, ...takeExcerpt(text, offset, maxCharacters), ...(truncated && { truncated }) };
}

async function convertHtmlToText(html: string, url: URL, signal: AbortSignal): Promise<string> {
  const thread = new Worker(new URL('html-thread.js', import.meta.url), {
    workerData: { html, url: url.href },
    execArgv: [],
    resourceLimits: { maxOldGenerationSizeMb: 512 },
  });
  try {
    return ((await once(thread, 'message', { signal })) as [string])[0];
  } finally {
    await thread.terminate();
  }
}
