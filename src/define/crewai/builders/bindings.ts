// Resolves the Python names in a CrewAI project (tools, schemas, callbacks, models) to the TypeScript values that the
// user passes to `loadCrew()`.

import type { z } from 'zod';
import { getOwn, isRecord } from '../../../json/json.js';
import type { Llm } from '../../../models/model-types.js';
import type { AgentOptions } from '../../agent.js';
import type { CrewOptions } from '../../crew-definition.js';
import type { Hooks } from '../../options/hook-options.js';
import type { KnowledgeSource } from '../../options/knowledge-options.js';
import type { LlmOption } from '../../options/llm-option.js';
import type { Guardrail, Task, TaskOptions } from '../../task.js';
import type { Tool } from '../../tool.js';
import { suggestName } from '../diagnostics.js';
import { PythonCode } from '../drafts.js';
import { getPythonName, type KeyReporter } from './draft-values.js';

type ByName<Value> = Readonly<Record<string, Value>>;

/**
 * TypeScript values for the Python names in a project's files. A dotted name may be given by its last part. A name
 * without a binding causes a warning, and the crew runs without it.
 */
export interface Bindings {
  /** One or more tools for each name in a `tools` list. `[]` drops a name without a warning. Default: none. */
  tools?: ByName<Tool | readonly Tool[]>;
  /**
   * Schemas for `output_pydantic`, `output_json` and `response_model`. Default: none, so the answer is unchecked text.
   */
  schemas?: ByName<z.ZodType>;
  /** Guardrails for `guardrail` and `guardrails`. Default: none, so only those written as sentences are checked. */
  guardrails?: ByName<Guardrail>;
  /** Functions for `callback` and `task_callback`. Default: none. */
  callbacks?: ByName<NonNullable<TaskOptions['callback']>>;
  /** Functions for a task's `condition`. Default: none, so the task always runs. */
  conditions?: ByName<NonNullable<TaskOptions['condition']>>;
  /** Hooks for `@before_kickoff` methods and `before_kickoff_callbacks`. Default: none. */
  beforeKickoff?: ByName<NonNullable<Hooks['beforeKickoff']>>;
  /** Hooks for `@after_kickoff` methods and `after_kickoff_callbacks`. Default: none. */
  afterKickoff?: ByName<NonNullable<Hooks['afterKickoff']>>;
  /** Models, by model string or by their name in Python. Default: the models that the files name. */
  llms?: ByName<Llm>;
}

/** Evercrew options that override what the files say. */
export interface Overrides {
  /** Options of `crew()`. Default: none. */
  crew?: Partial<Omit<CrewOptions<readonly Task[], unknown, LlmOption>, 'tasks' | 'agents'>>;
  /** Options of `agent()`, by the agent's name in the files. Default: none. */
  agents?: ByName<Partial<AgentOptions<LlmOption>>>;
  /** Options of `task()`, by the task's name in the files. Default: none. */
  tasks?: ByName<Partial<Omit<TaskOptions, 'agent'>>>;
}

type Bound<Group extends keyof Bindings> = NonNullable<Bindings[Group]>[string];

/** The wording of the warning for a name that has no binding. */
const WHEN_UNBOUND: Record<keyof Bindings, [noun: string, consequence: string]> = {
  tools: ['tool', 'the agent works without it'],
  schemas: ['schema', 'the answer is unchecked text'],
  guardrails: ['guardrail', 'the answer is not checked by it'],
  callbacks: ['callback', 'nothing is called'],
  conditions: ['condition', 'the task always runs'],
  beforeKickoff: ['callback', 'the inputs are used as given'],
  afterKickoff: ['callback', 'the result is given as it is'],
  llms: ['model', 'the default model is used'],
};

/** The Evercrew tool to suggest in place of each CrewAI tool. */
const BUILT_IN_TOOLS: Record<string, string> = {
  SerperDevTool: "webSearchTool({ provider: 'serper' })",
  BraveSearchTool: "webSearchTool({ provider: 'brave' })",
  TavilySearchTool: "webSearchTool({ provider: 'tavily' })",
  ScrapeWebsiteTool: 'fetchPageTool()',
  FileReadTool: 'readFileTool({ root })',
  FileWriterTool: 'writeFileTool({ root })',
  DirectoryReadTool: 'listFilesTool({ root })',
};

const getLastSegment = (name: string) =>
  /^[\p{L}\p{N}_.:]+$/u.test(name) ? (name.split(/[.:]/).at(-1) ?? name) : name;

/** Looks up the bindings of one agent, task or crew, and warns about each name that has none. */
export class Binder {
  constructor(
    private readonly bindings: Bindings,
    readonly reporter: KeyReporter,
  ) {}

  /** Returns the binding of a name, and reports nothing if there is none. */
  find<Group extends keyof Bindings>(group: Group, name: string): Bound<Group> | undefined {
    const bindings = (this.bindings[group] ?? {}) as ByName<Bound<Group>>;
    return getOwn(bindings, name) ?? getOwn(bindings, getLastSegment(name));
  }

  /** Returns the binding of the name in `value`, which the files give under `key`, or warns that there is none. */
  bind<Group extends keyof Bindings>(group: Group, key: string, value: unknown): Bound<Group> | undefined {
    if (value === undefined || value === '') return undefined;
    const [noun, consequence] = WHEN_UNBOUND[group];
    const name =
      typeof value === 'string' ? value : (getPythonName(value) ?? (isRecord(value) ? value.name : undefined));
    if (typeof name !== 'string') return this.reporter.error(key, `"${key}": expected the name of a ${noun}.`);
    const found = this.find(group, name);
    if (found !== undefined) return found;
    const shortName = getLastSegment(name);
    const builtIn = group === 'tools' ? getOwn(BUILT_IN_TOOLS, shortName) : undefined;
    const source = builtIn ? ' from evercrew/tools' : group === 'tools' ? ', or from an MCP server' : '';
    const remedy = `Run the project with --python, or supply it in TypeScript with loadCrew(folder, { ${group}: { ${JSON.stringify(shortName)}: ${builtIn ?? '...'} } })${source}.`;
    const hint = suggestName(shortName, Object.keys(this.bindings[group] ?? {}));
    return this.reporter.warn(key, `the Python ${noun} ${name} does not run, so ${consequence}. ${remedy}${hint}`);
  }

  bindTools(names: unknown[] | undefined): Tool[] | undefined {
    // As in CrewAI, a task with an empty list keeps its agent's tools.
    return names?.length ? [...new Set(names.flatMap((name) => this.bind('tools', 'tools', name) ?? []))] : undefined;
  }

  /** Converts knowledge sources that are text or local files. As in CrewAI, paths are relative to `knowledge/`. */
  bindKnowledge(sources: unknown[] | undefined): KnowledgeSource[] | undefined {
    const found = sources?.flatMap((source): KnowledgeSource[] => {
      const options = source instanceof PythonCode ? source.options : isRecord(source) ? source : undefined;
      if (typeof options?.content === 'string') return [{ text: options.content }];
      const paths = [options?.file_paths ?? options?.file_path].flat();
      const areFiles = paths.every((path): path is string => typeof path === 'string' && !path.includes('://'));
      if (areFiles) return paths.map((path) => `knowledge/${path}`);
      const message = `the knowledge source ${getPythonName(source) ?? 'here'} is not read. Set "knowledge" with loadCrew's "overrides".`;
      return this.reporter.warn('knowledge_sources', message) ?? [];
    });
    return found?.length ? found : undefined;
  }
}
