import { agent, flow, NoEffectError, type Project, project, tool } from 'evercrew';
import type { Run } from 'evercrew/client';
import { scriptedModel, type TestEnvironment, testEnvironment } from 'evercrew/testing';
import { inject } from 'vitest';
import { z } from 'zod';

export interface ShopChanges {
  replyPrompt?: string;
  fee?: number;
  /** The clerk looks up this order in place of the one that it was given. */
  otherOrder?: string;
  question?: string;
  sendsSurvey?: boolean;
  skipsMail?: boolean;
}

/** A flow with every kind of call and wait. `made` lists each call that reaches a real function or model. */
export function createShop({ replyPrompt = 'Write a reply.', fee = 0, ...changes }: ShopChanges = {}) {
  const made: string[] = [];
  const log = <Result>(name: string, result: Result) => (made.push(name), result);
  const lookUp = tool({
    name: 'look_up',
    description: 'Finds an order.',
    effect: 'read',
    input: z.object({ order: z.string() }),
    run: ({ order }) => log('look_up', { order, amount: 40 }),
  });
  const refund = tool({
    name: 'refund',
    description: 'Refunds an order.',
    input: z.object({ order: z.string(), amount: z.number() }),
    approval: { expiresIn: '3d', editable: ['amount'] },
    run({ order, amount }) {
      made.push('refund');
      if (order === 'closed') throw new NoEffectError('The account is closed.', { code: 'account_closed' });
      return { transfer: 'T-1', amount };
    },
    undo: () => log('refund.undo', undefined),
  });
  const mail = tool({
    name: 'mail',
    description: 'Sends an email.',
    effect: 'idempotent',
    input: z.object({ to: z.string(), text: z.string() }),
    run: () => log('mail', 'sent'),
  });
  const llm = scriptedModel(
    ({ prompt, toolResults }) => {
      made.push('model');
      if (!prompt.startsWith('Assess')) return `Reply to: ${prompt.split('\n')[0]}`;
      const order = /order (\w+)/.exec(prompt)?.[1];
      return toolResults.length > 0 ? 'It is worth 40.' : { toolCalls: [{ name: 'look_up', args: { order } }] };
    },
    { name: 'shop' },
  );
  const clerk = agent({ role: 'Clerk', goal: 'Help.', backstory: 'Calm.', llm, tools: [lookUp] });
  const complaint = flow({
    name: 'complaint',
    input: z.object({ order: z.string(), email: z.email() }),
    state: z.object({ ticket: z.string().default('') }),
    labels: ['refused', 'lapsed', 'failed', 'send', 'hold'],
  })
    .start('ticket', {
      effect: 'once',
      run: ({ state }) => {
        state.ticket = log('once step', 'ticket-9');
      },
    })
    .agent('assess', {
      on: 'ticket',
      agent: clerk,
      prompt: ({ input }) => `Assess order ${changes.otherOrder ?? input.order} of ${input.email}.`,
    })
    .action('refund', {
      on: 'assess',
      tool: refund,
      args: ({ input }) => ({ order: input.order, amount: 40 - fee }),
      onRejected: 'refused',
      onExpired: 'lapsed',
      onError: { account_closed: 'failed' },
    })
    .sleep('cool', { on: 'refund', for: '30d' })
    .receive('rating', { on: 'cool', schema: z.number() })
    .agent('reply', { on: 'rating', agent: clerk, prompt: ({ payload }) => `${replyPrompt} They rated us ${payload}.` })
    .humanFeedback('check', { on: 'reply', message: changes.question ?? 'Send it?', emit: ['send', 'hold'] })
    .listen('notify', {
      on: 'send',
      uses: [mail],
      async run({ input, state, call }) {
        made.push('plain step');
        if (!changes.skipsMail) await call(mail, { to: input.email, text: `See ${state.ticket}.` });
        if (changes.sendsSurvey) await call(mail, { to: input.email, text: 'How did we do?' });
      },
    })
    .end('closed', { on: 'notify', output: ({ state }) => state.ticket })
    .end('declined', { on: 'refused', output: ({ error }) => error?.comment })
    .end('expired', { on: 'lapsed' })
    .end('held', { on: 'hold' })
    .end('unpaid', { on: 'failed', output: ({ error }) => error?.code });
  const shop = project({
    flows: [complaint],
    prices: { 'scripted/shop': { input: 1000, output: 1000 } },
    listeners: [() => log('listener', undefined)],
    onRequest: () => log('onRequest', undefined),
  });
  return { shop, made };
}

export const INPUT = { order: 'A7', email: 'customer@shop.test' };

export type Play = (run: Run, env: TestEnvironment) => Promise<unknown>;

export const playToTheEnd: Play = async (run, { clock }) => {
  await run.approve(await run.nextRequest());
  await clock.advance('31d');
  await run.send('rating', 4);
  await run.answer(await run.nextRequest(), 'send');
  await run.result();
};

/** Starts a run on the suite's server, lets `play` take it somewhere, and records it there. */
export async function recordRun(
  definitions: Project,
  [name, input]: [string, unknown],
  play: Play = (run) => run.result(),
  redact?: string[],
) {
  const env = await testEnvironment(definitions, {
    address: inject('temporalAddress'),
    folder: inject('scratchFolder'),
  });
  try {
    const run = await env.client.start(name, typeof input === 'function' ? await input(env.client) : input);
    await play(run, env);
    return await run.record({ redact });
  } finally {
    await env.close();
  }
}
