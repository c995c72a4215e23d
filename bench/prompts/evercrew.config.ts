// One agent with two prompts, for `evercrew eval` on a real model. docs/reference/measurements.md has the commands.
import { agent, crew, project, task } from 'evercrew';
import { z } from 'zod';

const BARE = 'Which team takes this ticket?';
const EXPLAINED = `Which team takes this ticket?
- finance takes payments, charges, invoices, prices and refunds.
- platform takes errors, crashes, slow pages and logging in.
- operations takes parcels, deliveries, addresses and damaged goods.`;

const sorter = agent({
  role: 'Sorter',
  goal: 'Send each ticket to the right team.',
  backstory: 'You work in the support of a web shop.',
  settings: { temperature: 0, maxTokens: 40 },
});

const sort = task({
  description: `${process.env.PROMPT === 'explained' ? EXPLAINED : BARE}\n\nTicket: {ticket}`,
  expectedOutput: 'The team.',
  output: z.object({ team: z.enum(['finance', 'platform', 'operations']) }),
  agent: sorter,
});

export default project({ crews: [crew({ name: 'triage', tasks: [sort] })] });
