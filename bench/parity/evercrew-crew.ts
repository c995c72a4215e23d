import { type Agent, agent, type Crew, crew, task, tool } from 'evercrew';
import { z } from 'zod';
import type { CompleteCrew, ToolName } from './crew-case.js';

const TOOL_RESULTS = { lookup: 'FOUND', search: 'HIT', verbatim: 'Word for *word*.' };

/** The calls that tools got, and the values that guardrails were shown. */
export interface CrewRecord {
  tools: string[];
  checked: unknown[];
}

/** The twin of python/crews.py. */
export function buildCrew(name: string, data: CompleteCrew, record: CrewRecord): Crew {
  const toolsNamed = (names?: ToolName[]) =>
    names?.map((toolName) =>
      tool({
        name: toolName,
        description: 'Finds things.',
        input: z.object({ query: z.string() }),
        effect: 'read',
        resultAsAnswer: toolName === 'verbatim',
        run({ query }) {
          record.tools.push(`${toolName} ${query}`);
          return TOOL_RESULTS[toolName];
        },
      }),
    );

  const buildAgent = ({ tools, maxExecutionSeconds, textTools, ...options }: CompleteCrew['agents'][number]): Agent =>
    agent({
      ...options,
      llm: `openai/evercrew.${name}`,
      tools: toolsNamed(tools),
      toolCalling: textTools ? 'text' : 'native',
      maxExecutionTime: maxExecutionSeconds === undefined ? undefined : `${maxExecutionSeconds}s`,
    });

  const agents = new Map(data.agents.map((member) => [member.name, buildAgent(member)]));
  const tasks = data.tasks.map(({ agent: owner, tools, onlyAfter, schema, forbid, ...options }) =>
    task({
      ...options,
      agent: owner === undefined ? undefined : agents.get(owner),
      tools: toolsNamed(tools),
      condition: onlyAfter === undefined ? undefined : ({ raw }) => raw === onlyAfter,
      output: schema ? z.object({ total: z.int() }) : undefined,
      guardrails: forbid?.map((word) => ({ raw, output }) => {
        record.checked.push(output);
        return !raw.includes(word) || { valid: false, reason: `refused ${raw}` };
      }),
    }),
  );

  return crew({
    name,
    tasks,
    agents: [...agents.values()],
    ...(data.manager && { process: 'hierarchical', managerAgent: buildAgent(data.manager) }),
  });
}
