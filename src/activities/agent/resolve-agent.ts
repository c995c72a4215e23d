// A workflow names an agent only by an `AgentRef`, such as "the judge of this task's second guardrail". This module
// resolves the reference against the worker's project, and says which model and which tools the agent gets.

import { z } from 'zod';
import { type Agent, agent, DELEGATION_TOOLS } from '../../define/agent.js';
import { type Crew, listCrewMembers } from '../../define/crew-definition.js';
import { DEFAULT_PROMPTS, type Prompts } from '../../define/options/default-prompts.js';
import type { Hooks } from '../../define/options/hook-options.js';
import type { LlmOption } from '../../define/options/llm-option.js';
import { toJsonSchema } from '../../define/schema/zod-schemas.js';
import type { Task } from '../../define/task.js';
import type { Tool } from '../../define/tool.js';
import type { McpServer } from '../../define/tools/mcp-server.js';
import type { JsonObject } from '../../json/json.js';
import type { ToolSpec } from '../../models/model-types.js';
import type { AgentPlan, AgentRef } from '../../protocol/conversation-types.js';
import { quoteNames, truncate } from '../../text.js';
import { type OperationContext, refuseOperation } from '../operation-context.js';
import { addMcpTools } from '../tools/mcp-tools.js';
import { findCrew, findStep, findTask } from '../user-code/find-definitions.js';

/** An `AgentRef` resolved against this worker's project: the agent, its task and its tools. */
export interface ResolvedAgent {
  agent: Agent;
  /** Includes the tools of the servers in `mcps`. */
  tools: readonly Tool[];
  mcps?: readonly McpServer[];
  /** The schema of the answer. */
  output?: z.ZodType;
  /** The agents that it may delegate to, unless `maxDelegationDepth` is reached. */
  coworkers: Agent[];
  isManager: boolean;
  crew?: Crew;
  task?: Task;
  /** The project's, the crew's and the agent's hooks, in the order in which they run. */
  hooks: (Hooks | undefined)[];
  prompts: Prompts;
}

/** The part of a `ResolvedAgent` that depends on the kind of reference. */
type AgentAssignment = Pick<ResolvedAgent, 'agent'> &
  Partial<Pick<ResolvedAgent, 'tools' | 'mcps' | 'output' | 'coworkers' | 'isManager' | 'task'>>;

/** The workflow reads a judge's reason, so the reason must be short enough for history. */
const REASON_FIELD = z
  .string()
  .overwrite((text) => truncate(text, 2000))
  .default('');

const DELEGATION_FIELDS = {
  context: z.string().default('').describe('Everything that they need to know, as they see nothing else.'),
  coworker: z.string().describe('The role of the coworker.'),
};

/** The two built-in tools of an agent that has coworkers, by name. */
export const DELEGATION_SPECS = {
  [DELEGATION_TOOLS[0]]: {
    verb: 'Hands a piece of work to',
    input: z.object({ task: z.string().min(1), ...DELEGATION_FIELDS }),
  },
  [DELEGATION_TOOLS[1]]: {
    verb: 'Puts a question to',
    input: z.object({ question: z.string().min(1), ...DELEGATION_FIELDS }),
  },
};

export async function resolveAgent(context: OperationContext, agentRef: AgentRef): Promise<ResolvedAgent> {
  const { project } = context;
  const crew = 'crew' in agentRef ? findCrew(context, agentRef.crew) : undefined;
  const assignment = 'crew' in agentRef ? resolveInCrew(crew as Crew, agentRef) : resolveInFlow(context, agentRef);
  return {
    coworkers: [],
    isManager: false,
    ...assignment,
    tools: await addMcpTools(context, assignment.tools ?? [], assignment.mcps),
    crew,
    hooks: [project.hooks, crew?.hooks, assignment.agent.hooks],
    prompts: { ...DEFAULT_PROMPTS, ...project.prompts, ...crew?.prompts, ...assignment.agent.prompts },
  };
}

function resolveInFlow(context: OperationContext, agentRef: Extract<AgentRef, { flow: string }>): AgentAssignment {
  if (agentRef.as === 'step') {
    const step = findStep(context, agentRef, 'agent');
    return { agent: step.agent, ...selectTools(step.agent), output: step.output };
  }
  const { llm } = findStep(context, agentRef, 'humanFeedback');
  const output = z.object({ label: z.enum(agentRef.labels).nullable() });
  return { agent: createBuiltInAgent('Classifier', 'Tell which outcome a person chose.', undefined, llm), output };
}

function resolveInCrew(crew: Crew, agentRef: Extract<AgentRef, { crew: string }>): AgentAssignment {
  const members = listCrewMembers(crew);
  const manager = getManager(crew);
  if (agentRef.as === 'planner') {
    const baseAgent = manager ?? members[0];
    const llm = crew.planningLlm ?? baseAgent?.llm;
    return {
      agent: createBuiltInAgent('Planner', 'Plan each task so that its agent can do it well.', baseAgent, llm),
      output: z.object({ plans: z.array(z.object({ task: z.string(), plan: z.string() })) }),
    };
  }

  const task = findTask(crew, agentRef.task);
  const taskAgent = manager ?? (task.agent as Agent);
  const listPeers = (member: Agent): Agent[] =>
    member.allowDelegation ? members.filter((other) => other !== member) : [];
  switch (agentRef.as) {
    case 'task': {
      const output = getTaskOutputSchema(crew, task);
      if (manager)
        return { agent: manager, task, output, isManager: true, coworkers: task.agent ? [task.agent] : members };
      return { agent: taskAgent, task, output, ...selectTools(taskAgent, task.tools), coworkers: listPeers(taskAgent) };
    }
    case 'coworker': {
      const member =
        members.find(({ name }) => name === agentRef.agent) ??
        refuseOperation(`No worker has the agent "${agentRef.agent}" of crew "${crew.name}".`);
      // A manager has no tools, so the task's tools go to the coworkers that it delegates the task to.
      const isAssignee = task.agent ? task.agent === member : manager !== undefined;
      const tools = selectTools(member, isAssignee ? task.tools : undefined);
      return { agent: member, task, ...tools, coworkers: listPeers(member) };
    }
    case 'judge': {
      const output = z.object({ valid: z.boolean(), reason: REASON_FIELD });
      return { agent: createBuiltInAgent('Guardrail', 'Judge an output by one rule.', taskAgent), task, output };
    }
    case 'scorer': {
      const llm = agentRef.llm ?? taskAgent.llm;
      const output = z.object({ score: z.number().min(1).max(10), reason: REASON_FIELD });
      return { agent: createBuiltInAgent('Scorer', 'Mark an output fairly.', taskAgent, llm), task, output };
    }
  }
}

function getManager(crew: Crew): Agent | undefined {
  if (crew.process !== 'hierarchical') return undefined;
  return (
    crew.managerAgent ??
    createBuiltInAgent('Crew Manager', 'Get each task done well by the right coworkers.', undefined, crew.managerLlm)
  );
}

/** Creates one of Evercrew's own agents. It inherits the models, `retryFor` and `timeout` of `baseAgent`. */
function createBuiltInAgent(
  role: string,
  goal: string,
  baseAgent: Partial<Agent> | undefined,
  llm: LlmOption | undefined = baseAgent?.llm,
): Agent {
  const { fallbackLlm, retryFor, timeout } = baseAgent ?? {};
  return agent({ role, goal, backstory: 'You are careful and brief.', llm, fallbackLlm, retryFor, timeout });
}

/** A task's tools replace the agent's tools and MCP servers. */
function selectTools({ tools, mcps }: Agent, taskTools?: readonly Tool[]): Pick<AgentAssignment, 'tools' | 'mcps'> {
  return taskTools ? { tools: taskTools } : { tools, mcps };
}

/** The crew's output schema applies to its last task, unless that task has its own. */
export function getTaskOutputSchema(crew: Crew, task: Task): z.ZodType | undefined {
  return task.output ?? (task === crew.tasks.at(-1) ? crew.output : undefined);
}

/** Selects the model for a turn. `--model` does not override a scorer's own model, so one scorer can compare others. */
export function selectModel(
  { worker, call }: OperationContext,
  { agent: { role, llm, fallbackLlm } }: ResolvedAgent,
  agentRef: AgentRef,
  useFallback = false,
): LlmOption | undefined {
  const selected =
    (agentRef.as === 'scorer' ? agentRef.llm || undefined : undefined) ??
    call.run.model ??
    worker.model ??
    (useFallback ? fallbackLlm : undefined) ??
    llm ??
    (process.env.MODEL?.trim() || undefined);
  return worker.overrides?.replaceModel?.(selected, { source: call.source, agent: role }) ?? selected;
}

const inputSchemas = new WeakMap<ResolvedAgent, Map<z.ZodType, JsonObject>>();

/** A turn needs each schema several times. It is kept no longer than the turn, because a default may change with time. */
export function getInputSchema(resolved: ResolvedAgent, input: z.ZodType): JsonObject {
  const known = inputSchemas.get(resolved) ?? new Map<z.ZodType, JsonObject>();
  const schema = known.get(input) ?? toJsonSchema(input);
  inputSchemas.set(resolved, known.set(input, schema));
  return schema;
}

/** Lists the tools that the conversation began with and this worker still has, and then the delegation tools. */
export function listOfferedTools(
  resolved: ResolvedAgent,
  toolNames: readonly string[],
  coworkers: AgentPlan['coworkers'],
): ToolSpec[] {
  const ownTools = resolved.tools.filter(({ name }) => toolNames.includes(name));
  const roles = quoteNames(coworkers.map(({ role }) => role));
  const delegations = Object.entries(coworkers.length > 0 ? DELEGATION_SPECS : {}).map(([name, { verb, input }]) => ({
    name,
    description: `${verb} one of these coworkers and returns their answer: ${roles}.`,
    input,
  }));
  return [...ownTools, ...delegations].map(({ name, description, input }) => ({
    name,
    description,
    inputSchema: getInputSchema(resolved, input),
  }));
}
