// A support chat. The run waits for each message, the agent remembers the conversation, and a refund needs approval.
//
//   npx evercrew run support --project examples/support --input order=A-17 --id chat-1 --detach
//   npx evercrew send chat-1 message '"My kettle leaks. I would like a refund."' --project examples/support
//   npx evercrew approve chat-1 --project examples/support
//   npx evercrew send chat-1 message '"bye"' --project examples/support
//   npx evercrew result chat-1 --project examples/support
import { agent, flow, NonRetryableError, or, project, tool } from 'evercrew';
import { type ScriptedRequest, scriptedModel } from 'evercrew/testing';
import { z } from 'zod';

function script({ messages, last }: ScriptedRequest) {
  if (messages.at(-1)?.role === 'tool')
    return last.includes('Refunded') ? 'Your refund is on its way.' : 'I am sorry, I cannot refund this order.';
  return /refund/i.test(last)
    ? { toolCalls: [{ name: 'refund', args: { order: 'A-17' } }] }
    : 'What went wrong with your order?';
}

const llm = process.env.MODEL?.trim() || scriptedModel(script, { name: 'support' });
if (typeof llm !== 'string') console.error('MODEL is not set, so the chat runs offline on a scripted model.');

const refund = tool({
  name: 'refund',
  description: 'Refunds an order in full.',
  input: z.object({ order: z.string() }),
  approval: { expiresIn: '2d' },
  // Two chats about one order cannot refund it twice.
  key: ({ order }) => order,
  run({ order }, { run }) {
    // The run's input is a fact that neither the customer nor the model can change.
    if (order !== run.input.order) throw new NonRetryableError(`This chat is about order ${String(run.input.order)}.`);
    // A real shop calls its payment service here.
    return `Refunded order ${order}.`;
  },
});

const clerk = agent({
  role: 'Support clerk',
  goal: 'Put right what went wrong with order {order}.',
  backstory: 'You answer in a sentence or two, and give money back only for a faulty product.',
  tools: [refund],
  llm,
});

export const support = flow({
  name: 'support',
  input: z.object({ order: z.string() }),
  state: z.object({ said: z.string().default(''), replies: z.array(z.string()).default([]) }),
  labels: ['question', 'listening', 'goodbye', 'too-long'],
  budget: { modelCalls: 100, onExceeded: 'too-long' },
})
  .start('greet', { run: ({ publish }) => publish('reply', 'Hello. How can I help?') })
  .receive('message', {
    on: or('greet', 'listening'),
    schema: z.string().min(1).max(2000),
    untrusted: true,
    maxAttempts: 30,
    onExhausted: 'too-long',
    expiresIn: '1d',
    onExpired: 'goodbye',
    save: ({ state, data }) => {
      state.said = data;
    },
  })
  .router('read', {
    on: 'message',
    emit: ['question', 'goodbye'],
    run: ({ payload }) => (/^(good)?bye\b/i.test(payload) ? 'goodbye' : 'question'),
  })
  .agent('answer', {
    on: 'question',
    agent: clerk,
    thread: true,
    prompt: ({ state }) => state.said,
    save: ({ state, result, publish }) => {
      state.replies.push(result.raw);
      publish('reply', result.raw.slice(0, 600));
    },
  })
  .router('listen', { on: 'answer', emit: ['listening'], run: () => 'listening' })
  .end('closed', { on: 'goodbye', output: ({ state }) => state.replies })
  .end('handed-over', { on: 'too-long', output: ({ state }) => state.replies });

export default project({ flows: [support] });
