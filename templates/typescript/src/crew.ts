import { agent, crew, task } from 'evercrew';
import { llm } from './model.js';
import { today } from './tools.js';

const researcher = agent({
  role: 'Researcher',
  goal: 'Find what matters most about {topic}',
  backstory: 'You keep to the facts, and say when one may be out of date.',
  tools: [today],
  llm,
});

const writer = agent({
  role: 'Writer',
  goal: 'Explain {topic} to a newcomer',
  backstory: 'You write short, plain sentences.',
  llm,
});

const research = task({
  name: 'research',
  description: 'List the main facts about {topic}.',
  expectedOutput: 'Five bullet points.',
  agent: researcher,
});

const write = task({
  name: 'write',
  description: 'Write a briefing on {topic}.',
  expectedOutput: 'One paragraph.',
  agent: writer,
  context: [research],
});

export const briefing = crew({ name: 'briefing', tasks: [research, write] });
