// The two effects of an invoice, each with the function that undoes it.
import { NoEffectError, tool } from 'evercrew';
import { z } from 'zod';

export const bill = z.object({ supplier: z.string(), number: z.string(), amount: z.number().positive() });

export const pay = tool({
  name: 'pay',
  description: 'Pays an invoice, in US dollars.',
  input: bill,
  approval: {
    editable: ['amount'],
    roles: ['finance'],
    quorum: ({ amount }) => (amount > 10_000 ? 2 : 1),
    remindEvery: '1d',
    escalate: { after: '3d', roles: ['board'] },
    expiresIn: '14d',
  },
  // A tenant pays an invoice once, however often it is uploaded. An undo frees the key.
  key: ({ supplier, number }) => `${supplier}/${number}`,
  async run(args, { context, idempotencyKey }) {
    await context.record('pay', { ...args, transfer: idempotencyKey });
    return { ...args, transfer: idempotencyKey };
  },
  undo: ({ amount }, { transfer }, { context }) => context.record('refund', { amount, transfer }),
});

export const post = tool({
  name: 'post',
  description: 'Posts a payment to the ledger.',
  input: z.object({ transfer: z.string(), amount: z.number(), account: z.string() }),
  key: ({ transfer }) => transfer,
  async run(entry, { context }) {
    // This error says that nothing was posted, so nobody has to look into what became of the call.
    if (!context.accounts.includes(entry.account))
      throw new NoEffectError(`The ledger has no account ${entry.account}.`, { code: 'unknown_account' });
    await context.record('post', entry);
    return entry;
  },
  undo: (entry, _result, { context }) => context.record('reverse', entry),
});
