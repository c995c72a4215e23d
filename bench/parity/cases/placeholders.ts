import type { Call, CrewCase } from '../crew-case.js';

/** The texts between « and » that reached the model. */
const quoted = (calls: Call[]) => [...new Set(calls.flatMap(({ text }) => text.match(/(?<=«).*?(?=»)/g) ?? []))].sort();

const describing = (text: string, inputs: Record<string, unknown>) => ({
  crew: { tasks: { a: { description: `«${text}»` } }, inputs },
  look: quoted,
});

export const placeholderCases: CrewCase[] = [
  {
    name: 'placeholder-fields',
    crew: {
      agents: { writer: { role: '«role {x}»', goal: '«goal {x}»', backstory: '«backstory {x}»' } },
      tasks: { a: { description: '«description {x}»', expectedOutput: '«expected {x}»', outputFile: '{x}.txt' } },
      inputs: { x: 'tea' },
    },
    look: quoted,
    same: {
      seen: ['backstory tea', 'description tea', 'expected tea', 'goal tea', 'role tea'],
      files: { 'tea.txt': 'OUT_a' },
    },
  },
  {
    name: 'placeholder-manager',
    crew: {
      manager: { role: '«role {x}»', goal: '«goal {x}»', backstory: '«backstory {x}»' },
      tasks: { a: {} },
      inputs: { x: 'tea' },
    },
    look: quoted,
    crewai: { seen: ['backstory {x}', 'goal {x}', 'role {x}'] },
    evercrew: { seen: ['backstory tea', 'goal tea', 'role tea'] },
  },
  {
    name: 'placeholder-names',
    ...describing('{topic} {my-var}', { topic: 'tea', 'my-var': 'rice' }),
    same: { seen: ['tea rice'] },
  },
  {
    name: 'placeholder-lookalikes',
    ...describing('{"a": 1} {} { x } {a.b} {1}', { a: 'A', x: 'X', 1: 'one' }),
    same: { seen: ['{"a": 1} {} { x } {a.b} {1}'] },
  },
  {
    name: 'placeholder-double-braces',
    ...describing('{{x}}', { x: 1 }),
    same: { seen: ['{1}'] },
  },
  {
    name: 'placeholder-in-value',
    ...describing('{a} {b}', { a: '{b}', b: 'tea' }),
    crewai: { seen: ['tea tea'] },
    evercrew: { seen: ['{b} tea'] },
  },
  {
    name: 'inputs-missing',
    ...describing('{first} {second}', { other: 1 }),
    crewai: { error: /^(?!.*second).*first/s, calls: [] },
    evercrew: { error: /first.*second/s, calls: [] },
  },
  {
    name: 'inputs-empty',
    ...describing('{first}', {}),
    crewai: { seen: ['{first}'] },
    evercrew: { error: /first/, calls: [] },
  },
  {
    name: 'inputs-not-text',
    ...describing('{list} {object} {flag}', { list: ['a', 1], object: { a: null }, flag: true }),
    crewai: { seen: ["['a', 1] {'a': None} True"] },
    evercrew: { seen: ['["a",1] {"a":null} true'] },
  },
  {
    name: 'output-file-outside',
    crew: { tasks: { a: { outputFile: '{name}.txt' } }, inputs: { name: '../outside' } },
    crewai: { files: { '../outside.txt': 'OUT_a' } },
    evercrew: { error: /outside\.txt/, calls: [] },
  },
];
