import { setTimeout } from 'node:timers/promises';
import type { Call, CrewCase } from '../crew-case.js';

const DELEGATE = 'delegate_work_to_coworker';
const use = (name: string, query = 'tea') => ({ toolCalls: [{ name, args: { query } }] });
const delegate = (coworker: string) => ({
  toolCalls: [{ name: DELEGATE, args: { coworker, task: 'TASK_part', context: 'Nothing more.' } }],
});
const delegateOnce =
  (coworker: string) =>
  ({ task, index }: Call) =>
    task === 'a' && index === 0 ? delegate(coworker) : undefined;
const rolesInLastResult = (calls: Call[]) =>
  calls
    .at(-1)
    ?.toolResults.at(-1)
    ?.text.match(/critic|editor/g);

const withLookup = { agents: { writer: { tools: ['lookup' as const] } }, tasks: { a: {} } };
const keepLooking = ({ tools, index }: Call) => (tools.length > 0 ? use('lookup', String(index)) : undefined);

export const agentCases: CrewCase[] = [
  {
    name: 'tool-call',
    crew: withLookup,
    reply: ({ toolResults: [result] }) => result?.text ?? use('lookup'),
    same: { tools: ['lookup tea'], output: 'FOUND' },
  },
  {
    name: 'task-tools',
    crew: { ...withLookup, tasks: { a: { tools: ['search'] }, b: {} } },
    same: { offered: ['search', 'lookup'] },
  },
  {
    name: 'max-iter',
    crew: { agents: { writer: { tools: ['lookup'], maxIter: 2 } }, tasks: { a: {} } },
    reply: keepLooking,
    same: { offered: ['lookup', 'lookup', ''], tools: ['lookup 0', 'lookup 1'], output: 'OUT_a' },
  },
  {
    name: 'max-iter-default',
    crew: withLookup,
    reply: keepLooking,
    same: { offered: [...Array<string>(25).fill('lookup'), ''], output: 'OUT_a' },
  },
  {
    name: 'failed-call',
    crew: withLookup,
    // Three failures in a row outlast the retries of the OpenAI client inside CrewAI.
    reply({ index, toolResults }) {
      if (index >= 1 && index <= 3) return { status: 500 };
      return toolResults.length === 0 ? use('lookup') : undefined;
    },
    crewai: { tools: ['lookup tea', 'lookup tea'], output: 'OUT_a' },
    evercrew: { tools: ['lookup tea'], output: 'OUT_a' },
  },
  {
    name: 'call-and-answer-native',
    crew: withLookup,
    reply: ({ index }) => (index === 0 ? { ...use('lookup'), text: 'Final Answer: INVENTED' } : undefined),
    same: { tools: ['lookup tea'], output: 'OUT_a' },
  },
  {
    name: 'call-and-answer-text',
    crew: { agents: { writer: { tools: ['lookup'], textTools: true } }, tasks: { a: {} } },
    reply: ({ index }) =>
      index === 0
        ? 'Thought: I will look.\nAction: lookup\nAction Input: {"query": "tea"}\nFinal Answer: INVENTED'
        : 'Final Answer: OUT_a',
    crewai: { tools: [], output: 'INVENTED' },
    evercrew: { tools: ['lookup tea'], output: 'OUT_a' },
  },
  {
    name: 'tools-and-schema',
    crew: { ...withLookup, tasks: { a: { schema: true } } },
    reply: ({ index, tools }) => (index === 0 && tools.length > 0 ? use('lookup') : { json: { total: 7 } }),
    look: ([first]) => ({ schemaForced: Boolean(first?.body.response_format) }),
    same: { tools: ['lookup tea'], output: { total: 7 }, seen: { schemaForced: false } },
  },
  {
    name: 'result-as-answer',
    crew: { agents: { writer: { tools: ['verbatim'] } }, tasks: { a: {} } },
    reply: () => use('verbatim'),
    same: { calls: ['a'], output: 'Word for *word*.' },
  },
  {
    name: 'max-execution-time',
    crew: { agents: { writer: { tools: ['lookup'], maxExecutionSeconds: 3 } }, tasks: { a: {} } },
    reply: ({ index }) => (index === 0 ? setTimeout(6000, use('lookup')) : undefined),
    crewai: { error: /timed out/, tools: ['lookup tea'], calls: ['a', 'a'] },
    evercrew: { error: /^execution_time/, tools: [] },
  },
  {
    name: 'coworker-spelling',
    crew: { agents: { poet: { role: 'Senior Poet\n' }, critic: {} }, manager: {}, tasks: { a: {} } },
    reply: delegateOnce(' "senior  POET" '),
    same: { agents: ['manager', 'poet', 'manager'], output: 'OUT_a' },
  },
  {
    name: 'coworker-unknown',
    crew: { agents: { critic: {}, editor: {} }, manager: {}, tasks: { a: {} } },
    reply: delegateOnce('plumber'),
    look: rolesInLastResult,
    same: { agents: ['manager', 'manager'], seen: ['critic', 'editor'] },
  },
  {
    name: 'one-role-twice',
    crew: { agents: { first: { role: 'poet' }, second: { role: 'poet' } }, manager: {}, tasks: { a: {} } },
    reply: delegateOnce('poet'),
    crewai: { agents: ['manager', 'first', 'manager'] },
    evercrew: { refused: /role/ },
  },
  {
    name: 'hierarchical-named-agent',
    crew: { agents: { critic: {}, editor: {} }, manager: {}, tasks: { a: { agent: 'editor' } } },
    reply: ({ task, index }) => (task === 'a' && index < 2 ? delegate(index === 0 ? 'critic' : 'editor') : undefined),
    same: { agents: ['manager', 'manager', 'editor', 'manager'] },
  },
  {
    name: 'mutual-delegation',
    crew: { agents: { poet: { allowDelegation: true }, critic: { allowDelegation: true } }, tasks: { a: {} } },
    reply: ({ agent, tools, toolResults }) =>
      tools.includes(DELEGATE) && toolResults.length === 0 ? delegate(agent === 'poet' ? 'critic' : 'poet') : undefined,
    look: (calls) => ({ handovers: calls.filter(({ task, turn }) => task === 'part' && turn === 0).length }),
    crewai: { seen: { handovers: 1 } },
    evercrew: { seen: { handovers: 3 } },
  },
];
