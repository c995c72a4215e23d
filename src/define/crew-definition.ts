// The options of `crew()`, the definition that it returns, and queries over that definition.

import type { Llm } from '../models/model-types.js';
import type { TaskOutput } from '../protocol/run-types.js';
import type { UndoTrigger } from '../protocol/undo.js';
import type { Agent } from './agent.js';
import type { Budget } from './options/budget-options.js';
import type { Zod4Schema } from './options/check-options.js';
import type { Prompts } from './options/default-prompts.js';
import type { Hooks } from './options/hook-options.js';
import type { Knowledge } from './options/knowledge-options.js';
import type { LlmOption } from './options/llm-option.js';
import type { CrewMemoryOptions, Embedder } from './options/memory-options.js';
import { findRequiredPlaceholders } from './placeholders.js';
import type { Task, TaskContext } from './task.js';

/** The options of `crew()`, which takes `LlmOption` as `Model` so that a model may also be a function. */
export interface CrewOptions<
  Tasks extends readonly Task[] = readonly Task[],
  Output = unknown,
  Model extends LlmOption = Llm,
> {
  /** The crew's name, which is also its Temporal workflow type. */
  name: string;
  /** The tasks, in the order in which they run. */
  tasks: Tasks;
  /** Further members. An agent that a task names is a member already. */
  agents?: readonly Agent[];
  /**
   * How tasks are assigned. In a `hierarchical` crew, a manager receives each task and delegates it.
   * Default: `sequential`.
   */
  process?: 'sequential' | 'hierarchical';
  /** The model of the built-in manager. */
  managerLlm?: Model;
  /** Your own manager. Its only tools are the two delegation tools. */
  managerAgent?: Agent;
  /** The manager may not answer until a coworker has worked on the task. Default: false. */
  requireDelegation?: boolean;
  /** The maximum length of a chain of delegations. Default: 3. */
  maxDelegationDepth?: number;
  /** Has a model write a plan for each task before the first task starts. Default: false. */
  planning?: boolean;
  /** The model that writes the plans. Default: the model of the manager, or else of the first agent. */
  planningLlm?: Model;
  /** The schema of the last task's answer, and therefore of the crew's output. */
  output?: Zod4Schema<Output>;
  /**
   * The maximum number of model calls a minute, across the crew's agents, runs and workers. Judges of guardrails count
   * too. Default: no limit.
   */
  maxRpm?: number;
  /** Limits for one run of the crew. Default: none. */
  budget?: Budget;
  /** The endings after which the crew's finished effects are undone. Default: none. */
  undoOn?: readonly UndoTrigger[];
  /** Streams the agents' replies to `run.stream()`. Default: false. */
  stream?: boolean;
  /** The inputs that hold untrusted content: their names, or `true` for all. Default: none. */
  untrusted?: boolean | readonly string[];
  /** Runs after each task's own `callback`. */
  taskCallback?(output: TaskOutput, context: TaskContext): unknown;
  /** Gives each agent a memory, which is private unless `shared` is set. Default: false. */
  memory?: boolean | CrewMemoryOptions;
  /** Documents whose most relevant passages are added to the agents' prompts. */
  knowledge?: Knowledge;
  /**
   * An embedding model, which adds semantic search to the keyword search of memory and knowledge. Default: the
   * project's.
   */
  embedder?: Embedder;
  /** Overrides the built-in prompt templates and the project's. */
  prompts?: Partial<Prompts>;
  /** The crew's hooks. They run after the project's hooks and before an agent's. */
  hooks?: Hooks;
}

/** What `crew()` returns. `_Inputs` holds the names of the inputs that it is known to need, for type inference alone. */
export interface Crew<Output = unknown, _Inputs extends string = never> extends CrewOptions {
  /** Identifies this definition as a crew. */
  readonly kind: 'crew';
  /** Exists only for type inference, and is never set. */
  readonly types?: { output: Output };
  /** @internal A Python program has put the inputs into the texts already, so any braces in them are text. */
  readonly isFilledIn?: true;
}

/** Lists the agents that can be given work, which excludes the manager. */
export function listCrewMembers(crew: Crew): Agent[] {
  return [...new Set([...(crew.agents ?? []), ...crew.tasks.flatMap((task) => task.agent ?? [])])];
}

/** Lists the inputs that the crew's placeholders require. */
export function listRequiredCrewInputs(crew: Crew): string[] {
  return findRequiredPlaceholders(listCrewTemplates(crew));
}

/** Lists the texts of a crew that may contain placeholders. */
export function listCrewTemplates(crew: Crew): (string | undefined)[] {
  if (crew.isFilledIn) return [];
  const agents = [...listCrewMembers(crew), ...(crew.managerAgent ? [crew.managerAgent] : [])];
  return [
    ...agents.flatMap(({ role, goal, backstory }) => [role, goal, backstory]),
    ...crew.tasks.flatMap((task) => [
      task.description,
      task.expectedOutput,
      task.outputFile,
      ...(task.inputFiles ?? []),
    ]),
  ];
}

/** Lists the names in a task's `context` option. */
export function listContextNames(task: Task | undefined): string[] {
  return (task?.context ?? []).map((entry) => (typeof entry === 'string' ? entry : entry.name));
}
