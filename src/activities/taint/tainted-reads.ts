// Tracks which untrusted values a user's function reads. A function that never touches an untrusted field returns an
// untainted result, so the calls that follow from it need no approval.

import type { RunFacts } from '../../define/call-context.js';
import { isRecord } from '../../json/json.js';
import { FailureError } from '../../protocol/failure.js';
import { getRootName } from '../../protocol/run-types.js';
import { joinTaint, type StoredValue } from '../../protocol/stored-value.js';
import { watchFields } from '../flow/watch-fields.js';
import type { OperationContext } from '../operation-context.js';
import { isInterruption, toFailure } from '../user-code/to-failure.js';
import { getInputNamesTaint, getInputTaint } from './untrusted-inputs.js';

/** The untrusted sources that one call of a function has read. They taint all that it returns, writes or throws. */
export class TaintedReads {
  #read: string[] = [];
  #possiblyRead: string[] = [];

  /** Possible reads are listed only if there is no certain one, so that an approval request names the likelier source. */
  get taint(): string[] {
    return this.#read.length > 0 ? this.#read : this.#possiblyRead;
  }

  add(sources: readonly string[]): void {
    if (sources.length > 0) this.#read = joinTaint(this.#read, sources);
  }

  /** Adds sources that the function was given and could have read undetected. */
  addPossible(sources: readonly string[]): void {
    if (sources.length > 0) this.#possiblyRead = joinTaint(this.#possiblyRead, sources);
  }

  /** Converts an error to a failure that carries the taint, so that the taint is stored with the receipt. */
  taintError(error: unknown): unknown {
    if (isInterruption(error)) return error;
    const failure = toFailure(error);
    const tainted = new FailureError({ ...failure, taint: joinTaint(failure.taint, this.taint) });
    return Object.assign(tainted, { cause: error });
  }
}

export interface InputSource {
  /** The name of the flow or crew. */
  owner: string;
  stored?: StoredValue;
  /** The fields that the input's schema declares. Their names are trusted, because the author wrote them. */
  declared?: object;
}

/**
 * Wraps an input so that it reports each field that is read. Call `onAccess` when the function accesses the input at all,
 * because two kinds of read cannot be detected: listing an object's keys, and using an input that is not an object.
 */
export function watchInput<Value>(
  context: OperationContext,
  reads: TaintedReads,
  value: Value,
  { owner, stored, declared = {} }: InputSource,
): { input: Value; onAccess: () => void } {
  const getFieldsTaint = (names: string[]): string[] => getInputTaint(context, owner, stored, names);
  if (!isRecord(value)) return { input: value, onAccess: () => reads.add(getFieldsTaint([''])) };
  const names = Object.keys(value);
  if (getFieldsTaint(names).length === 0) return { input: value, onAccess: () => {} };
  const undeclared = names.filter((name) => !Object.hasOwn(declared, name));
  const namesTaint = getInputNamesTaint(context, owner, stored, undeclared);
  return {
    input: Object.freeze(watchFields(value, (name) => reads.add(getFieldsTaint([name])))),
    onAccess: () => reads.addPossible(namesTaint),
  };
}

/** Wraps `run` so that it reports reads of `run.input`. */
export function watchRun(context: OperationContext, reads: TaintedReads, run: RunFacts): RunFacts {
  const { input, onAccess } = watchInput(context, reads, run.input, { owner: getRootName(context.call) });
  return Object.freeze(watchFields({ ...run, input }, (name) => name === 'input' && onAccess()));
}
