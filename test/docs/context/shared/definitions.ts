import { agent, crew, flow, task, tool } from 'evercrew';
import { z } from 'zod';

const analyst = agent({ role: 'Analyst', goal: 'Find what matters.', backstory: 'You cite figures.' });
const step = (name: string) => task({ name, description: 'Work on {topic}.', expectedOutput: 'Text.', agent: analyst });
export const answer = step('answer');
export const research = crew({ name: 'research', tasks: [step('study'), step('write')] });

const send = tool({ name: 'send_quote', description: 'Sends it.', input: z.object({}), approval: true, run: () => {} });
export const quote = flow({
  name: 'quote',
  input: z.object({ customer: z.email(), needs: z.string() }),
  state: z.object({ note: z.string().default('') }),
})
  .agent('draft', { agent: analyst, prompt: ({ input }) => `Price ${input.needs}.` })
  .action('send', { on: 'draft', tool: send })
  .end('sent', { on: 'send' });
