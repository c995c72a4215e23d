// Tests copy this into a folder of its own, with no node_modules, as `evercrew.config.ts`.
import { appendFileSync } from 'node:fs';
import { agent, crew, flow, project, task, tool } from 'evercrew';
import { scriptedModel } from 'evercrew/testing';
import { z } from 'zod';

console.log('noise from the config');

const llm = scriptedModel(({ system, prompt }) => {
  if (!system.includes('Writer')) return { json: { score: 8, reason: 'Clear.' } };
  if (prompt.includes('poison')) throw new Error('The model refuses.');
  return `Notes on ${/about (.+?)\./.exec(prompt)?.[1]}`;
});
const writer = agent({ role: 'Writer', goal: 'Write.', backstory: 'Writes.', llm });
const notes = crew({
  name: 'notes',
  tasks: [
    task({ name: 'outline', description: 'Outline about {topic}.', expectedOutput: 'Notes.', agent: writer }),
    task({
      name: 'write',
      description: 'Write about {topic}.',
      expectedOutput: 'Notes.',
      agent: writer,
      outputFile: 'notes/latest.md',
    }),
  ],
});

const ship = tool({
  name: 'ship',
  description: 'Ships an order.',
  input: z.object({ item: z.string(), count: z.number() }),
  approval: true,
  run: (args, { run }) => {
    console.log('noise from a tool');
    appendFileSync(`${process.env.SHOP_LOG}`, `${JSON.stringify({ run: run.id, ...args })}\n`);
  },
});
const order = flow({
  name: 'order',
  input: z.object({ item: z.string(), count: z.number().default(1), gift: z.boolean().default(false) }),
  state: z.object({ extra: z.number().default(0) }),
  labels: ['declined'],
})
  .start('pack', { run: () => {} })
  .action('ship', {
    on: 'pack',
    tool: ship,
    args: ({ input, state }) => ({ item: input.item, count: input.count + state.extra }),
    onRejected: 'declined',
  })
  .end('shipped', { on: 'ship', output: ({ input }) => input })
  .end('refused', { on: 'declined', failed: true });

const chat = flow({ name: 'chat', labels: ['warm', 'cold'], state: z.object({ text: z.string().default('') }) })
  .receive('message', {
    schema: z.object({ text: z.string() }),
    save: ({ state, data }) => {
      state.text = data.text;
    },
  })
  .humanFeedback('mood', { on: 'message', message: ({ state }) => state.text, emit: ['warm', 'cold'] })
  .end('happy', { on: 'warm', output: ({ state }) => state.text })
  .end('sad', { on: 'cold' });

export default project({ flows: [order, chat], crews: [notes] });
