// Builds a crew from a Python program's description of a kickoff. Its functions invoke those of the program.

import { relative } from 'node:path';
import { type Agent, agent } from '../../define/agent.js';
import { crew } from '../../define/crew.js';
import type { Crew } from '../../define/crew-definition.js';
import { toModelSettings } from '../../define/crewai/builders/read-llm.js';
import { sanitizeName } from '../../define/crewai/drafts.js';
import { normalizeRole, slugify } from '../../define/definition-names.js';
import { DEFAULT_PROMPTS } from '../../define/options/default-prompts.js';
import type { Hooks } from '../../define/options/hook-options.js';
import type { KnowledgeSource } from '../../define/options/knowledge-options.js';
import { fillPlaceholders } from '../../define/placeholders.js';
import type { PythonProject } from '../../define/python/python-settings.js';
import { wrapJsonSchema } from '../../define/schema/wrap-json-schema.js';
import { type GuardrailResult, type Task, type TaskContext, task } from '../../define/task.js';
import type { Tool } from '../../define/tool.js';
import type { Json, JsonObject } from '../../json/json.js';
import type { ClosedTask } from '../../protocol/program-log.js';
import type {
  AgentDescription,
  CrewDescription,
  NamedText,
  TaskDescription,
  ToolDescription,
} from '../../protocol/python-calls.js';
import type { TaskOutput } from '../../protocol/run-types.js';
import { wrapAsData } from '../agent/data-tags.js';
import { recordOutputFile } from '../crew/output-file.js';
import { buildTool } from './build-tool.js';
import type { CallFunctions } from './call-functions.js';
import { buildLlm, toMessage } from './python-models.js';

interface BuildContext {
  python: PythonProject;
  functions: CallFunctions;
}

export function buildCrew(name: string, described: CrewDescription, context: BuildContext): Crew {
  const { manager, managerLlm, planningLlm, isBare } = described;
  const { query } = context.functions;
  const members = [...described.agents, ...(manager ? [manager] : [])];
  const roles = makeDistinct(
    members.map(({ role }) => role.trim() || 'Agent'),
    normalizeRole,
  );
  const agentNames = makeDistinct(roles.map(slugify));
  const agents = members.map((member, index) => buildAgent(member, agentNames[index], roles[index] ?? '', context));
  // A name made from the description would put the run's data into activity names, which are never encrypted.
  const taskNames = makeDistinct(described.tasks.map((one, index) => sanitizeName(one.name ?? `task-${index + 1}`)));
  const built = crew({
    name,
    agents: agents.slice(0, described.agents.length),
    tasks: described.tasks.map((one, index) => buildTask(one, taskNames[index], taskNames, agents, context)),
    process: described.isHierarchical ? 'hierarchical' : 'sequential',
    managerAgent: manager ? agents.at(-1) : undefined,
    managerLlm: managerLlm ? buildLlm(managerLlm, query) : undefined,
    // In CrewAI, a coworker cannot delegate further, and a crew's agents share one memory.
    maxDelegationDepth: 1,
    memory: described.memory ? { shared: true } : undefined,
    planning: described.planning,
    planningLlm: planningLlm ? buildLlm(planningLlm, query) : undefined,
    maxRpm: described.maxRpm || undefined,
    knowledge: toKnowledge(described.knowledge),
    prompts: isBare && { task: '{description}' },
    hooks: createHistoryHook(described),
  });
  return Object.freeze({ ...built, isFilledIn: true });
}

/** CrewAI allows equal roles, task names and tool names, and Evercrew does not. */
function makeDistinct(names: string[], normalize = (name: string) => name): string[] {
  const taken = new Set<string>();
  return names.map((name) => {
    let distinct = name;
    for (let number = 2; taken.has(normalize(distinct)); number++) distinct = `${name.slice(0, 60)}_${number}`;
    taken.add(normalize(distinct));
    return distinct;
  });
}

function buildTools(tools: ToolDescription[], { python, functions }: BuildContext): Tool[] | undefined {
  const names = makeDistinct(tools.map(({ name }) => name));
  const built = tools.map((one, index) => buildTool({ ...one, name: names[index] ?? one.name }, python, functions));
  // As in CrewAI, a task with an empty list keeps its agent's tools.
  return built.length > 0 ? built : undefined;
}

function buildAgent(described: AgentDescription, name: string | undefined, role: string, context: BuildContext): Agent {
  const { goal, backstory, llm, options } = described;
  return agent({
    name,
    role,
    goal,
    backstory,
    llm: buildLlm(llm, context.functions.query),
    settings: toModelSettings({ ...(options.max_tokens && { max_tokens: options.max_tokens }), ...llm.settings }),
    toolCalling: llm.isCustom && 'text',
    tools: buildTools(described.tools, context),
    allowDelegation: options.allow_delegation ?? undefined,
    maxIter: options.max_iter || undefined,
    maxRpm: options.max_rpm || undefined,
    maxRetryLimit: options.max_retry_limit ?? undefined,
    maxExecutionTime: options.max_execution_time ? `${options.max_execution_time}s` : undefined,
    whenContextFull: options.respect_context_window === false ? 'fail' : undefined,
    injectDate: options.inject_date ?? undefined,
    memory: described.memory || undefined,
    knowledge: toKnowledge(described.knowledge),
  });
}

function buildTask(
  described: TaskDescription,
  name: string | undefined,
  taskNames: string[],
  agents: Agent[],
  context: BuildContext,
): Task {
  const { functions, python } = context;
  const invoke = (suffix: string, { raw, output, agent: role, skipped }: TaskOutput, caller: TaskContext) =>
    functions.runCallback(
      `${described.function}/${suffix}`,
      { output: { raw, output: output as Json, agent: role, skipped } },
      caller,
    );
  const earlier = described.earlier.map(({ name: from, text }) => wrapAsData(`task ${from ?? ''}`.trim(), text));
  const earlierText = earlier.length > 0 && fillPlaceholders(DEFAULT_PROMPTS.context, { context: earlier.join('\n') });
  return task<unknown>({
    name,
    description: [described.description.trim() || 'Give the expected output.', earlierText]
      .filter(Boolean)
      .join('\n\n'),
    expectedOutput: described.expectedOutput.trim() || 'A complete answer.',
    agent: agents[described.agent ?? -1],
    context: described.context?.flatMap((index) => taskNames[index] ?? []),
    tools: buildTools(described.tools, context),
    output: described.schema
      ? buildOutputSchema(described.schema, `${described.function}/validate`, functions)
      : undefined,
    guardrails: described.guardrails.map(
      (rule, index) =>
        rule ?? (async (output, caller) => (await invoke(`guardrail/${index}`, output, caller)) as GuardrailResult),
    ),
    guardrailMaxRetries: described.guardrailMaxRetries,
    asyncExecution: described.isAsync,
    condition: described.isConditional
      ? async (previous, caller) => (await invoke('condition', previous, caller)) === true
      : undefined,
    humanInput: described.humanInput,
    markdown: described.markdown,
    inputFiles: described.inputFiles,
    async callback(output, caller) {
      const { file } = (await invoke('close', output, caller)) as ClosedTask;
      if (file)
        await recordOutputFile(functions.context, relative(python.folder, file.path).replaceAll('\\', '/'), file.text);
    },
  });
}

/** The answer is kept as the model wrote it, because Python builds the Pydantic object from it again. */
function buildOutputSchema(schema: JsonObject, validate: string, functions: CallFunctions) {
  return wrapJsonSchema(schema, async (value) => {
    const issues = (await functions.query(validate, { value: value as Json })) as Json[];
    if (issues.length > 0) throw Object.assign(new Error('It does not fit the model.'), { issues });
    return value;
  });
}

function toKnowledge(documents: NamedText[] = []): KnowledgeSource[] | undefined {
  const sources = documents.flatMap(({ name, text }) => (text.trim() ? { name: name ?? undefined, text } : []));
  return sources.length > 0 ? sources : undefined;
}

/** Puts the messages that the program gave before the task's. A bare call has no system message but the program's own. */
function createHistoryHook({ history = [], isBare }: CrewDescription): Hooks | undefined {
  if (history.length === 0 && !isBare) return undefined;
  return {
    beforeModelCall({ messages }) {
      const given = history.map(toMessage);
      const all = [...messages.slice(0, isBare ? 0 : 1), ...given, ...messages.slice(1)];
      const system = all.flatMap((message) => (message.role === 'system' ? message.text : [])).join('\n\n');
      const others = all.filter(({ role }) => role !== 'system');
      return { messages: system ? [{ role: 'system', text: system }, ...others] : others };
    },
  };
}
