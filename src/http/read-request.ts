// Reads and validates a request's query and body, within limits on size and nesting.

import type { z } from 'zod';
import { describeIssues } from '../define/schema/zod-schemas.js';
import { EvercrewError } from '../errors.js';
import { MAX_UPLOAD_BYTES } from '../protocol/file-refs.js';
import type { Route } from './route.js';

const MEGABYTE = 1024 * 1024;
const MAX_JSON_BYTES = 2 * MEGABYTE;
/** The largest upload, with room for a form's own lines. */
const MAX_BYTES_WITH_FILES = MAX_UPLOAD_BYTES + MEGABYTE;
const MAX_DEPTH = 64;

export function validate<Value>(schema: z.ZodType<Value>, value: unknown, subject: string): Value {
  const parsed = schema.safeParse(value);
  if (parsed.success) return parsed.data;
  throw new EvercrewError('bad_request', `${subject} is not valid: ${describeIssues(parsed.error)}`);
}

export function readQuery({ query }: Route, request: Request): unknown {
  return query && validate(query, Object.fromEntries(new URL(request.url).searchParams), 'The query');
}

/** Stops reading as soon as the body is over the limit. */
export async function readBytes(
  request: Request,
  { takesFiles }: Pick<Route, 'takesFiles'>,
): Promise<Buffer<ArrayBuffer>> {
  const maxBytes = takesFiles ? MAX_BYTES_WITH_FILES : MAX_JSON_BYTES;
  const checkSize = (bytes: number): void => {
    if (bytes > maxBytes)
      throw new EvercrewError('too_large', `The body is over the limit of ${maxBytes / MEGABYTE} MB.`);
  };
  checkSize(Number(request.headers.get('content-length')));
  const chunks: Uint8Array[] = [];
  let size = 0;
  for await (const chunk of request.body?.values({ preventCancel: true }) ?? []) {
    checkSize((size += chunk.length));
    chunks.push(chunk);
  }
  return Buffer.concat(chunks);
}

/** An empty body reads like an empty object. */
export async function readJsonBody(route: Route, request: Request): Promise<unknown> {
  if (!route.body) return undefined;
  const text = new TextDecoder().decode(await readBytes(request, route));
  if (text !== '' && !/^application\/json\s*(;|$)/i.test(request.headers.get('content-type') ?? ''))
    throw new EvercrewError('bad_media_type', 'The body must be sent with the Content-Type application/json.');
  return validate(route.body, text === '' ? {} : parseJson(text), 'The body');
}

function parseJson(text: string): unknown {
  let value: unknown;
  try {
    value = JSON.parse(text);
  } catch (cause) {
    throw new EvercrewError('bad_request', `The body is not JSON: ${(cause as Error).message}`, { cause });
  }
  if (isTooDeep(value, MAX_DEPTH))
    throw new EvercrewError('too_deep', `The body is nested more than ${MAX_DEPTH} levels deep.`);
  return value;
}

function isTooDeep(value: unknown, levels: number): boolean {
  if (typeof value !== 'object' || value === null) return false;
  return levels === 0 || Object.values(value).some((child) => isTooDeep(child, levels - 1));
}
