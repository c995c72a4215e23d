import { agent, crew, flow, task, tool } from 'evercrew';
import { scriptedModel } from 'evercrew/testing';
import { z } from 'zod';

/** Targets for `call`, which count their model calls and write each payment into a book. */
export function createTargets() {
  const prompts: string[] = [];
  const paid: { run: string; to: string }[] = [];
  const llm = scriptedModel(({ messages }) => {
    const [topic = ''] = /topic-\w+/.exec(JSON.stringify(messages)) ?? [];
    prompts.push(topic);
    return `On ${topic}.`;
  });
  const writer = agent({ role: 'Writer', goal: 'Write.', backstory: 'Brief.', llm });
  const writing = crew({
    name: 'writing',
    tasks: [task({ description: 'Write on {topic}.', expectedOutput: 'Text.', agent: writer })],
  });
  const createPay = (name: string, options = {}) =>
    tool({
      name,
      description: 'Pays.',
      input: z.object({ to: z.string() }),
      run: ({ to }, { run }) => (paid.push({ run: run.id, to }), `paid ${to}`),
      ...options,
    });
  return {
    writer,
    writing,
    createPay,
    pay: createPay('pay'),
    pause: flow({ name: 'pause' })
      .receive('go')
      .end('resumed', { on: 'go', output: ({ payload }) => payload }),
    countPrompts: (prefix: string) => prompts.filter((topic) => topic.startsWith(`topic-${prefix}`)).length,
    paidBy: ({ id }) => paid.filter(({ run }) => run === id).map(({ to }) => to),
  };
}
