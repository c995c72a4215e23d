// The `crew()` builder. It validates the options, and compiles the crew so that mistakes are reported at once.

import { z } from 'zod';
import type { Agent } from './agent.js';
import { planCrew } from './compile/plan-crew.js';
import type { Crew, CrewOptions } from './crew-definition.js';
import { budgetSchema } from './options/budget-options.js';
import { checkOptions, describeDefinition, is, undoOnSchema, untrustedInputsSchema } from './options/check-options.js';
import { promptsSchema } from './options/default-prompts.js';
import { type Hooks, hooksSchema } from './options/hook-options.js';
import { type LlmOption, llmOptionSchema } from './options/llm-option.js';
import { crewMemorySchemas } from './options/memory-options.js';
import type { InferOption, UnlessUnion } from './placeholder-types.js';
import type { Task } from './task.js';

/** The output type of the last task, or the union of all output types when `Tasks` is not a tuple. */
type LastOutput<Tasks> = Tasks extends readonly [...unknown[], Task<infer Output, unknown>]
  ? Output
  : Tasks extends readonly Task<infer Output, unknown>[]
    ? Output
    : unknown;

/** The inputs that a list of tasks or agents needs. A list that is not a tuple may lack any of them, so it needs none. */
type ListInputs<List> = List extends readonly [infer First, ...infer Rest] ? InputsOf<First> | ListInputs<Rest> : never;
type InputsOf<Member> = [Member] extends [Task<infer _Output, infer _Stored, infer Inputs>]
  ? Inputs
  : [Member] extends [Agent<infer Inputs>]
    ? Inputs
    : never;

/** Defines a team of agents and the tasks that it works through. */
export function crew<
  const Tasks extends readonly Task[],
  Output = LastOutput<Tasks>,
  HookName extends keyof Hooks = never,
  const Agents extends readonly Agent[] | undefined = undefined,
>(
  options: CrewOptions<Tasks, Output, LlmOption> & {
    hooks?: Partial<Record<HookName, unknown>>;
  } & InferOption<'agents', Agents>,
): Crew<
  NoInfer<Output>,
  'beforeKickoff' extends HookName ? never : ListInputs<UnlessUnion<Tasks>> | ListInputs<UnlessUnion<Agents>>
> {
  checkOptions(
    describeDefinition('crew', options),
    options,
    { name: is.name, tasks: z.array(is.definition('task')).min(1, 'expected at least one task').max(200) },
    {
      agents: z.array(is.definition('agent')),
      process: z.enum(['sequential', 'hierarchical']),
      managerLlm: llmOptionSchema,
      managerAgent: is.definition('agent'),
      requireDelegation: is.flag,
      maxDelegationDepth: is.count,
      planning: is.flag,
      planningLlm: llmOptionSchema,
      output: is.schema,
      maxRpm: is.count,
      budget: budgetSchema,
      undoOn: undoOnSchema,
      stream: is.flag,
      untrusted: untrustedInputsSchema,
      taskCallback: is.function,
      ...crewMemorySchemas,
      prompts: promptsSchema,
      hooks: hooksSchema,
      kind: z.literal('crew'),
    },
  );
  const definition = Object.freeze({ ...options, kind: 'crew' }) as Crew<Output>;
  // The plan is discarded here. Compiling throws if the crew has a problem.
  planCrew(definition);
  return definition;
}
