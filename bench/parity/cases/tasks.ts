import { setTimeout } from 'node:timers/promises';
import type { CrewCase } from '../crew-case.js';
import { withContext } from '../model.js';

export const taskCases: CrewCase[] = [
  {
    name: 'context-omitted',
    crew: { tasks: { a: {}, b: {}, c: {} } },
    same: { calls: ['a', 'b < a', 'c < a b'], outputs: ['OUT_a', 'OUT_b', 'OUT_c'], output: 'OUT_c' },
  },
  {
    name: 'context-empty',
    crew: { tasks: { a: {}, b: { context: [] }, c: { context: null } } },
    same: { calls: ['a', 'b', 'c'] },
  },
  {
    name: 'context-listed',
    crew: { tasks: { a: {}, b: {}, c: {}, d: { context: ['c', 'a'] } } },
    same: { calls: ['a', 'b < a', 'c < a b', 'd < c a'] },
  },
  {
    name: 'context-later',
    crew: { tasks: { a: { context: ['b'] }, b: {} } },
    same: { refused: /future task|later/, calls: [] },
  },
  {
    name: 'context-unknown',
    crew: { tasks: { a: {}, b: { context: ['stranger'] } } },
    crewai: { calls: ['a', 'b'] },
    evercrew: { refused: /stranger/ },
  },
  {
    name: 'context-itself',
    crew: { tasks: { a: { context: ['a'] } } },
    crewai: { calls: ['a'] },
    evercrew: { refused: /cycle|itself/ },
  },
  {
    name: 'async-tasks',
    crew: {
      agents: { one: {}, two: {} },
      tasks: { a: { asyncExecution: true }, b: { asyncExecution: true, agent: 'two' }, c: {} },
    },
    async reply({ task }, trace) {
      if (task !== 'c') await trace.meet('both asked');
      if (task === 'a') await setTimeout(500);
      return undefined;
    },
    look: (calls) => calls.map(withContext).sort(),
    same: { seen: ['a', 'b', 'c < a b'], outputs: ['OUT_a', 'OUT_b', 'OUT_c'] },
  },
  {
    name: 'async-failure',
    crew: { tasks: { a: { asyncExecution: true }, b: {} } },
    reply: () => ({ status: 400, body: { error: { message: 'Bad luck.' } } }),
    look: (calls) => [...new Set(calls.map(({ task }) => task))],
    same: { error: /Bad luck/, seen: ['a'] },
  },
  {
    name: 'async-context-omitted',
    crew: { tasks: { a: {}, b: { asyncExecution: true } } },
    same: { calls: ['a', 'b'] },
  },
  {
    name: 'sync-async-sync',
    crew: { tasks: { a: {}, b: { asyncExecution: true, context: ['a'] }, c: {} } },
    same: { calls: ['a', 'b < a', 'c < a b'], outputs: ['OUT_a', 'OUT_b', 'OUT_c'] },
  },
  {
    name: 'conditional',
    crew: { tasks: { a: {}, b: { onlyAfter: 'OUT_a' }, c: { onlyAfter: 'OUT_a' }, d: {} } },
    same: { calls: ['a', 'b < a', 'd < a b'], outputs: ['OUT_a', 'OUT_b', '', 'OUT_d'] },
  },
  {
    name: 'conditional-first',
    crew: { tasks: { a: { onlyAfter: '' }, b: {} } },
    same: { refused: /first/ },
  },
  {
    name: 'crew-result',
    crew: { tasks: { a: {}, b: { onlyAfter: 'something else' } } },
    same: { output: 'OUT_a', outputs: ['OUT_a', ''] },
  },
  {
    name: 'guardrail-exhausted',
    crew: { tasks: { a: { forbid: ['BAD'] } } },
    reply: ({ index }) => `BAD ${index + 1}`,
    same: { calls: ['a', 'a', 'a', 'a'], error: /refused BAD 4/ },
  },
  {
    name: 'guardrail-context',
    crew: { tasks: { a: {}, b: { forbid: ['BAD'] } } },
    reply: ({ task, index }) => (task === 'b' && index === 0 ? 'BAD' : undefined),
    crewai: { calls: ['a', 'b < a', 'b'] },
    evercrew: { calls: ['a', 'b < a', 'b < a'] },
  },
  {
    name: 'guardrail-recheck',
    crew: { tasks: { a: { forbid: ['RUDE', 'LONG'] } } },
    reply: ({ index }) => ['LONG', 'RUDE'][index],
    crewai: { output: 'RUDE' },
    evercrew: { output: 'OUT_a' },
  },
  {
    name: 'guardrail-parsed',
    crew: { tasks: { a: { schema: true, forbid: ['13'] } } },
    reply: ({ index }) => ({ json: { total: index === 0 ? 13 : 7 } }),
    same: { checked: [{ total: 13 }, { total: 7 }], output: { total: 7 } },
  },
  {
    name: 'schema-broken',
    crew: { tasks: { a: { schema: true } } },
    reply: () => 'No figures today.',
    same: { error: /^ValidationError|^bad_output/ },
  },
  {
    name: 'schema-broken-with-tools',
    crew: { tasks: { a: { schema: true, tools: ['lookup'] } } },
    reply: () => 'No figures today.',
    same: { error: /^ConverterError|^bad_output/ },
  },
  {
    name: 'replay-changed-tasks',
    crew: { tasks: { a: {}, b: {}, c: {} }, replay: { from: 'c', tasks: { b: {}, a: {}, c: { context: ['a'] } } } },
    crewai: { calls: ['a', 'b < a', 'c < a b', 'c < b'] },
    evercrew: { calls: ['a', 'b < a', 'c < a b', 'c < a'] },
  },
];
