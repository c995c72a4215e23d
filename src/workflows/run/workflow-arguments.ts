// Validates a workflow's two arguments. Temporal's own CLI and SDKs can start a run with any arguments, so the client's
// checks are repeated here. They are written by hand because the workflow bundle holds no schema library.

import { ApplicationFailure } from '@temporalio/workflow';
import type { ErrorCode } from '../../errors.js';
import { isRecord, type Json } from '../../json/json.js';
import { throwFailure } from '../../protocol/failure.js';
import { MAX_CONCURRENCY } from '../../protocol/policies.js';
import type { RunArguments } from '../../protocol/run-types.js';

/** This leaves room for the rest of an activity's argument under Temporal's limit of 2 MB. */
const MAX_INPUT_BYTES = 1_500_000;

type Validator = (value: unknown) => boolean;

const isShortString: Validator = (value) => typeof value === 'string' && value.length <= 1000;
const isNonNegativeNumber: Validator = (value) => typeof value === 'number' && value >= 0;
const isIntegerBetween =
  (min: number, max: number): Validator =>
  (value) =>
    Number.isInteger(value) && Number(value) >= min && Number(value) <= max;
const optional =
  (check: Validator): Validator =>
  (value) =>
    value === undefined || check(value);
const hasFields =
  (fields: Record<string, Validator>): Validator =>
  (value) =>
    isRecord(value) && Object.entries(fields).every(([name, check]) => check(value[name]));
const isString: Validator = (value) => typeof value === 'string';

/** For each option: its validator, and the words that complete the message "... must be". */
const OPTION_VALIDATORS: Partial<Record<keyof RunArguments, [Validator, string]>> = {
  tenant: [isShortString, 'a short text'],
  model: [isShortString, 'the name of a model'],
  stream: [(value) => typeof value === 'boolean', 'true or false'],
  budget: [
    hasFields({
      limits: (limits) => isRecord(limits) && Object.values(limits).every(isNonNegativeNumber),
      timeMs: optional(isNonNegativeNumber),
      onExceeded: isRecord,
    }),
    'such as {"limits": {"tokens": 1000}, "onExceeded": {}}',
  ],
  each: [hasFields({ concurrency: isIntegerBetween(1, MAX_CONCURRENCY) }), `{"concurrency": 1 to ${MAX_CONCURRENCY}}`],
  score: [hasFields({ llm: optional(isShortString) }), 'an object'],
  webhooks: [
    (value) =>
      Array.isArray(value) &&
      value.every(hasFields({ url: isString, events: optional(Array.isArray), fields: optional(isRecord) })),
    'a list such as [{"url": "https://..."}]',
  ],
  fork: [
    hasFields({ of: isShortString, key: isShortString, from: optional(isShortString), state: optional(isRecord) }),
    'left to the client',
  ],
  undo: [hasFields({ of: isShortString, key: isShortString, input: optional(isShortString) }), 'left to the client'],
  historyLimit: [isIntegerBetween(10, 40_000), 'a whole number from 10 to 40,000'],
  parent: [
    hasFields({
      run: hasFields({ id: isString, key: isString, ledgers: Array.isArray }),
      key: isString,
      source: isString,
    }),
    'left out',
  ],
  resume: [
    (value) =>
      hasFields({ artifact: isShortString })(value) ||
      hasFields({ value: hasFields({ info: isRecord, notes: isRecord }) })(value),
    'left out',
  ],
};

/** Parses the second argument. An invalid one fails the workflow directly, as there is no run to report on yet. */
export function parseRunArguments(argument: unknown): RunArguments {
  if (argument === undefined || argument === null) return { version: 1 };
  // A plain Error fails only the workflow task, so Temporal offers the task to another worker, which may be newer.
  if (isFromNewerWorker(argument)) throw new Error('The run was carried on by a newer Evercrew. Upgrade this worker.');
  if (!isRecord(argument) || argument.version !== 1) {
    throw createBadInputFailure(
      'A run takes its input as its first argument. A second one, if any, is {"version": 1, ...options}.',
    );
  }
  for (const [name, [check, expected]] of Object.entries(OPTION_VALIDATORS)) {
    if (!optional(check)(argument[name]))
      throw createBadInputFailure(`"${name}" in a run's second argument must be ${expected}.`);
  }
  return argument as unknown as RunArguments;
}

export function parseRunInput(argument: unknown): Json {
  if (ArrayBuffer.isView(argument)) throwFailure('bad_input', 'The input is not JSON.');
  if (new TextEncoder().encode(JSON.stringify(argument ?? null)).length > MAX_INPUT_BYTES) {
    throwFailure(
      'too_large',
      'The input is over the limit of 1.5 MB. Pass a path or an id, and let a step load the content.',
    );
  }
  return (argument ?? null) as Json;
}

/** Only a workflow sets `resume` or `parent`, so an unknown version beside them is not a user's mistake. */
function isFromNewerWorker(argument: unknown): boolean {
  if (!isRecord(argument) || argument.version === 1) return false;
  return Number.isInteger(argument.version) && isRecord(argument.resume ?? argument.parent);
}

function createBadInputFailure(message: string): ApplicationFailure {
  return ApplicationFailure.nonRetryable(message, 'bad_input' satisfies ErrorCode);
}
