// A book: one agent outlines it, a crew for each chapter drafts and edits, three at a time, and the flow binds them.
//
//   npx evercrew run book --project examples/book --input topic="keeping bees"
import { agent, crew, flow, project, task } from 'evercrew';
import { type ScriptedRequest, scriptedModel } from 'evercrew/testing';
import { z } from 'zod';

function script({ system, prompt }: ScriptedRequest) {
  if (system.includes('Planner'))
    return { json: { chapters: ['Getting started', 'The first year', 'When it goes wrong'] } };
  const title = /chapter "(.+?)"/.exec(prompt)?.[1];
  return `${system.includes('Editor') ? 'The edited' : 'A rough'} text of "${title}".`;
}

const llm = process.env.MODEL?.trim() || scriptedModel(script, { name: 'book' });
if (typeof llm !== 'string') console.error('MODEL is not set, so the book is written offline by a scripted model.');

const planner = agent({
  role: 'Planner',
  goal: 'Outline short books.',
  backstory: 'You give each idea one chapter.',
  llm,
});
const author = agent({
  role: 'Author',
  goal: 'Explain {topic} to a beginner.',
  backstory: 'You teach by example.',
  llm,
});
const editor = agent({
  role: 'Editor',
  goal: 'Make prose brief and clear.',
  backstory: 'You cut, and never add.',
  llm,
});

const chapter = crew({
  name: 'chapter',
  tasks: [
    task({
      name: 'draft',
      description: 'Write the chapter "{title}" of a book on {topic}. The chapters are {outline}; keep to your own.',
      expectedOutput: 'About 300 words, with no heading.',
      agent: author,
    }),
    task({
      name: 'edit',
      description: 'Edit the draft of the chapter "{title}".',
      expectedOutput: 'The chapter alone.',
      agent: editor,
    }),
  ],
});

export const book = flow({
  name: 'book',
  input: z.object({ topic: z.string() }),
  state: z.object({ titles: z.array(z.string()).default([]) }),
  budget: { modelCalls: 40 },
})
  .agent('outline', {
    agent: planner,
    prompt: 'List the chapter titles of a short book on {topic}.',
    output: z.object({ chapters: z.array(z.string()).min(1).max(8) }),
    save: ({ state, result }) => {
      state.titles = result.output.chapters;
    },
  })
  .crew('write', {
    on: 'outline',
    each: ({ state }) => state.titles,
    concurrency: 3,
    retry: 2,
    crew: chapter,
    inputs: ({ input, state, item }) => ({ topic: input.topic, outline: state.titles, title: item }),
  })
  .end('bound', {
    on: 'write',
    output: ({ state, payload }) => payload.map(({ raw }, index) => `## ${state.titles[index]}\n\n${raw}`).join('\n\n'),
  });

export default project({ flows: [book] });
