// A hierarchical crew: an editor hands a story to a reporter and a writer, and puts their work together.
//
//   npx evercrew run --project examples/newsroom --input topic="the harbour bridge"
import { agent, crew, project, task } from 'evercrew';
import { scriptedModel } from 'evercrew/testing';
import { z } from 'zod';
import { searchArchive } from './archive.js';
import { newsroomScript } from './script.js';

const llm = process.env.MODEL?.trim() || scriptedModel(newsroomScript, { name: 'newsroom' });
if (typeof llm !== 'string') console.error('MODEL is not set, so the newsroom runs offline on a scripted model.');

const editor = agent({
  role: 'Editor',
  goal: 'Publish a short, accurate item on {topic}.',
  backstory: 'You get the facts first and the prose second, and you print nothing that the facts do not support.',
  llm,
});
const reporter = agent({
  role: 'Reporter',
  goal: 'Find the facts, with their dates and figures.',
  backstory: 'You report only what the archive holds, and say so when it holds nothing.',
  tools: [searchArchive],
  llm,
});
const writer = agent({
  role: 'Writer',
  goal: 'Turn facts into plain, brief prose.',
  backstory: 'You add nothing to the facts that you are given.',
  llm,
});

const story = task({
  name: 'story',
  description: 'Produce a news item on {topic}. Have it researched, then written.',
  expectedOutput: 'A headline and one paragraph.',
  output: z.object({ headline: z.string(), body: z.string() }),
  guardrails: [
    ({ output }) => output.headline.length <= 80 || { valid: false, reason: 'The headline is over 80 characters.' },
  ],
  outputFile: 'story.json',
});

export const newsroom = crew({
  name: 'newsroom',
  process: 'hierarchical',
  managerAgent: editor,
  requireDelegation: true,
  agents: [reporter, writer],
  tasks: [story],
  budget: { modelCalls: 30 },
});

export default project({ crews: [newsroom] });
