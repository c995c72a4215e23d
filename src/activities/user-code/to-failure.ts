import type { ErrorCode } from '../../errors.js';
import { isRecord } from '../../json/json.js';
import { toLenientJson } from '../../json/lenient-json.js';
import { type Failure, FailureError } from '../../protocol/failure.js';
import { StoreUnavailable } from '../../store/database/database.js';
import { truncate } from '../../text.js';
import { OperationSuspended } from '../operation-context.js';
import { formatStackTrace } from './stack-trace.js';

const MAX_CLASS_NAMES = 8;

/** Converts whatever was thrown to a failure that fits in history and that `onError` can route by. */
export function toFailure(error: unknown): Failure {
  if (error instanceof FailureError) return { ...error.failure, message: truncate(error.failure.message, 4000) };
  if (!isRecord(error)) return { code: 'error' satisfies ErrorCode, message: truncate(String(error), 2000) };
  const { code, name, message, cause, nonRetryable } = error;
  const text = typeof message === 'string' && message !== '' ? message : JSON.stringify(toLenientJson(error));
  const because = cause instanceof Error && !text.includes(cause.message) ? ` (${cause.message})` : '';
  const ownCode = typeof code === 'string' && code !== '' ? code : undefined;
  const ownName = typeof name === 'string' && name !== 'Error' ? name : undefined;
  const classNames = listClassNames(error);
  // `onError` matches an error that has neither a code nor a name of its own as `error`.
  const [first = 'error', ...aliases] = new Set(
    [ownCode, ownName, ...classNames, (ownCode ?? ownName) === undefined ? 'error' : undefined]
      .filter((alias) => alias !== undefined)
      .map((alias) => truncate(alias, 100)),
  );
  return {
    code: first,
    message: truncate(text + because, 2000),
    nonRetryable: nonRetryable === true || undefined,
    aliases: error instanceof Error ? [...aliases, 'Error'] : aliases,
    stack: formatStackTrace(error),
  };
}

/** The names of an error's class and its superclasses, nearest first and without `Error`. */
function listClassNames(error: object): string[] {
  const names: string[] = [];
  let prototype: unknown = Object.getPrototypeOf(error);
  for (; isRecord(prototype) && names.length < MAX_CLASS_NAMES; prototype = Object.getPrototypeOf(prototype))
    names.push(prototype.constructor?.name);
  return names.filter((name) => typeof name === 'string' && !['', 'Error', 'Object'].includes(name));
}

/** Such an error says nothing about the work itself, so it is never recorded as the work's failure. */
export function isInterruption(error: unknown): boolean {
  return error instanceof OperationSuspended || error instanceof StoreUnavailable;
}
