// What the built-in tools and the MCP client share to read HTTP responses and to describe failures.
import { NonRetryableError } from '../define/call-context.js';
import { EvercrewError } from '../errors.js';
import { isRecord } from '../json/json.js';
import { truncate } from '../text.js';

export interface LimitedBody {
  bytes: Buffer;
  /** Whether the body goes on past the limit. */
  truncated: boolean;
}

export async function readUpTo(stream: AsyncIterable<Uint8Array> | null, maxBytes: number): Promise<LimitedBody> {
  const chunks: Uint8Array[] = [];
  let size = 0;
  for await (const chunk of stream ?? []) {
    chunks.push(chunk);
    size += chunk.length;
    if (size > maxBytes) break;
  }
  return { bytes: Buffer.concat(chunks, Math.min(size, maxBytes)), truncated: size > maxBytes };
}

/** Creates an error with a code such as `http_404`. The error is retryable only if the status is a transient one. */
export function createStatusError(status: number, service: string, detail = ''): EvercrewError {
  const code = `http_${status}` as const;
  const message = `${service} answered with HTTP ${status}. ${truncate(detail, 500)}`.trim();
  const isRetryable = status >= 500 || [408, 409, 425, 429].includes(status);
  return isRetryable ? new EvercrewError(code, message) : new NonRetryableError(message, { code });
}

/** Returns the message of the innermost cause, because `fetch` itself only says "fetch failed". */
export function describeRootCause(error: unknown): string {
  if (!isRecord(error)) return String(error);
  return error.cause === undefined ? String(error.message || error.code) : describeRootCause(error.cause);
}
