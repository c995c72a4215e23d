import { createOpenAICompatible } from '@ai-sdk/openai-compatible';
import { agent, flow, or, tool } from 'evercrew';
import { z } from 'zod';

export function createChatProject(modelUrl: string) {
  const refunds: string[] = [];
  /** A refund of an order that is listed here ends only when its promise does. */
  const delays = new Map<string, Promise<void>>();
  const llm = createOpenAICompatible({ name: 'fake', baseURL: modelUrl })('fake');
  const input = z.object({ order: z.string() });
  const lookup = tool({
    name: 'lookup',
    description: 'Finds an order.',
    input,
    effect: 'read',
    maxUsageCount: 1,
    run: ({ order }) => ({ order, total: 30 }),
  });
  const refund = tool({
    name: 'refund',
    description: 'Refunds an order.',
    input,
    approval: { editable: true },
    async run({ order }, { signal }) {
      refunds.push(order);
      await delays.get(order);
      signal.throwIfAborted();
      return 'refunded';
    },
  });
  const persona = { role: 'Clerk', goal: 'Help.', backstory: 'Patient.', tools: [lookup, refund], llm };
  const clerk = agent({ name: 'clerk', ...persona });
  const censored = agent({
    name: 'censored',
    ...persona,
    hooks: { afterModelCall: ({ text }) => ({ text: text.replace('1234', '****') }) },
  });
  const desk = flow({
    name: 'desk',
    input,
    state: z.object({ said: z.string().default('') }),
    labels: ['listening', 'talk', 'close'],
  })
    .start('greet', { run: ({ publish }) => publish('greeting', 'Hello') })
    .receive('message', {
      on: or('greet', 'listening'),
      schema: z.string().max(50),
      maxAttempts: 'unlimited',
      save: ({ state, data }) => {
        state.said = data;
      },
    })
    .router('read', {
      on: 'message',
      emit: ['talk', 'close'],
      run: ({ payload }) => (payload === 'close' ? 'close' : 'talk'),
    })
    .agent('answer', {
      on: 'talk',
      agent: agent({ ...persona, goal: 'Help with {order}.' }),
      thread: 'talk',
      prompt: ({ state }) => state.said,
    })
    .router('listen', { on: 'answer', emit: ['listening'], run: () => 'listening' })
    .action('pay-back', { on: 'close', tool: refund, args: ({ input: { order } }) => ({ order }) })
    .end('closed', { on: 'pay-back' });
  const plain = flow({ name: 'plain' }).start('go', { run: () => 1 });
  return { refunds, delays, options: { agents: [clerk, censored], flows: [desk, plain] } };
}
