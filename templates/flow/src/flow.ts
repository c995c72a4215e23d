import { flow, tool } from 'evercrew';
import { z } from 'zod';
import { briefing } from './crew.js';

const sendMail = tool({
  name: 'send_mail',
  description: 'Sends an email.',
  input: z.object({ to: z.email(), body: z.string() }),
  effect: 'once', // after a crash in mid-call, it is never run again unasked
  approval: { expiresIn: '3d' },
  // Call your mail service here.
  run: ({ to }) => console.log(`This is where the mail to ${to} would be sent.`),
});

export const report = flow({
  name: 'report',
  input: z.object({ topic: z.string().default('tides'), to: z.email().optional() }),
  state: z.object({ text: z.string().default('') }),
  labels: ['mail', 'show', 'dropped'],
})
  .crew('draft', {
    crew: briefing,
    inputs: ({ input }) => ({ topic: input.topic }),
    save: ({ state, result }) => {
      state.text = String(result.output);
    },
  })
  .router('deliver', { on: 'draft', emit: ['mail', 'show'], run: ({ input }) => (input.to ? 'mail' : 'show') })
  .action('send', {
    on: 'mail',
    tool: sendMail,
    args: ({ input, state }) => ({ to: input.to ?? '', body: state.text }),
    onRejected: 'dropped',
    onExpired: 'dropped',
  })
  .end('shown', { on: 'show', output: ({ state }) => state.text })
  .end('sent', { on: 'send' })
  .end('unsent', { on: 'dropped' });
