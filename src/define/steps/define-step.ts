// Validates the options of one step, as a method of `Flow` receives them. Checks that need the whole flow are in
// compile/check-flow.ts.

import { z } from 'zod';
import { isRecord } from '../../json/json.js';
import { MAX_CONCURRENCY } from '../../protocol/policies.js';
import type { StepDefinition, StepMethod } from '../flow-definition.js';
import { reminderSchemas, signerRuleSchemas } from '../options/approval-options.js';
import { checkOptions, is, type OptionSchemas } from '../options/check-options.js';
import { llmOptionSchema } from '../options/llm-option.js';

const MAX_TRIGGER_DEPTH = 20;

function isTrigger(value: unknown, depth = 0): boolean {
  if (typeof value === 'string') return true;
  const branches = isRecord(value) ? (value.or ?? value.and) : undefined;
  if (!Array.isArray(branches) || branches.length === 0 || depth >= MAX_TRIGGER_DEPTH) return false;
  return branches.every((branch) => isTrigger(branch, depth + 1));
}

const label = z.string();
const labels = z.array(label).min(1);
const fields = z.array(z.string()).min(1);
const textOrFunction = z.union([z.string(), is.function], 'expected text or a function');

const commonSchemas: OptionSchemas = {
  on: z.custom((value) => isTrigger(value), `expected a name, or(...) or and(...), at most ${MAX_TRIGGER_DEPTH} deep`),
  maxAttempts: z.union([is.count, z.literal('unlimited')], "expected a whole number above 0, or 'unlimited'"),
  onExhausted: label,
  resetOn: z.union([label, z.array(label)]),
  retry: z.union(
    [
      is.count,
      z.strictObject({
        attempts: is.count,
        delay: is.duration.optional(),
        maxDelay: is.duration.optional(),
        except: z.array(z.string()).optional(),
      }),
    ],
    'expected a number of tries, or { attempts, delay?, maxDelay?, except? }',
  ),
  timeout: is.duration,
  onError: z.union([label, z.record(z.string(), label)], 'expected a label, or labels by error code'),
  maxRepeatedErrors: z.int().min(2),
  onRepeatedError: label,
  joinTimeout: is.duration,
  onJoinTimeout: label,
};
const workSchemas: OptionSchemas = {
  each: is.function,
  concurrency: is.count.max(MAX_CONCURRENCY),
  onItemError: label,
  save: is.function,
};
const waitSchemas: OptionSchemas = { expiresIn: is.duration, onExpired: label, save: is.function };
const callable = z.union(
  ['crew', 'agent', 'tool', 'flow'].map(is.definition),
  'expected the result of crew(), agent(), tool() or flow()',
);
const codeSchemas: [OptionSchemas, OptionSchemas] = [
  { run: is.runFunction },
  { effect: z.literal('once'), uses: z.array(callable).min(1) },
];

/** The required and the optional options of each kind of step, in that order. */
const SCHEMAS_BY_METHOD: Record<StepMethod, [OptionSchemas, OptionSchemas]> = {
  start: codeSchemas,
  listen: codeSchemas,
  router: [{ run: is.runFunction, emit: labels }, {}],
  crew: [{ crew: is.definition('crew') }, { inputs: is.function, ...workSchemas }],
  agent: [
    { agent: is.definition('agent'), prompt: textOrFunction },
    { thread: z.union([is.name, z.literal(true)]), output: is.schema, inputFiles: is.function, ...workSchemas },
  ],
  flow: [{ flow: is.definition('flow') }, { inputs: is.function, ...workSchemas }],
  action: [{ tool: is.definition('tool') }, { args: is.function, onRejected: label, onExpired: label, ...workSchemas }],
  humanFeedback: [
    { message: textOrFunction, emit: labels },
    {
      llm: llmOptionSchema,
      defaultOutcome: label,
      schema: is.schema,
      roles: signerRuleSchemas.roles,
      clears: z.union([fields, z.record(label, fields)], 'expected state fields, or state fields by label'),
      ...reminderSchemas,
      ...waitSchemas,
    },
  ],
  receive: [{}, { schema: is.schema, untrusted: is.flag, ...waitSchemas }],
  sleep: [{ for: z.union([is.duration, is.function], "expected a duration such as '30s', or a function") }, {}],
  end: [{}, { output: is.function, failed: is.flag, restart: is.flag, undo: is.flag }],
};

export function defineStep(flow: string, method: StepMethod, name: string, options: object): StepDefinition {
  const subject = `flow "${flow}", step ${JSON.stringify(name)}`;
  checkOptions(subject, { name }, { name: is.name }, {});
  const [required, optional] = SCHEMAS_BY_METHOD[method];
  checkOptions(subject, options, required, { ...optional, ...commonSchemas });
  return { ...options, method, name } as StepDefinition;
}
