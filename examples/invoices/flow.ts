import { file, flow, or } from 'evercrew';
import { extractText } from 'unpdf';
import { z } from 'zod';
import { clerk } from './clerk.js';
import { bill, pay, post } from './tools.js';

export const invoice = flow({
  name: 'invoice',
  input: z.object({ pdf: file({ types: ['application/pdf'] }) }),
  state: z.object({ bill: bill.optional(), account: z.string().default('') }),
  labels: ['correct', 'wrong', 'refused', 'ledger-failed', 'cancelled'],
  onCancelled: 'cancelled',
})
  .start('read', {
    async run({ input, readFile }) {
      const { text } = await extractText(new Uint8Array(await readFile(input.pdf)));
      return text.join('\n');
    },
  })
  .agent('extract', {
    on: 'read',
    agent: clerk,
    prompt: ({ payload }) => `Read this invoice.\n\n${payload}`,
    output: bill,
    save: ({ state, result }) => {
      state.bill = result.output;
    },
  })
  // An upload is untrusted, and so is the bill that came from it. "correct" clears that, or else the ledger entry would
  // need an approval too.
  .humanFeedback('review', {
    on: 'extract',
    message: 'Is this what the invoice says? You may name a ledger account other than 6100.',
    emit: ['correct', 'wrong'],
    roles: ['accounts'],
    schema: z.object({ account: z.string().regex(/^\d{4}$/, 'expected four digits') }).default({ account: '6100' }),
    clears: { correct: ['bill'] },
    save: ({ state, feedback }) => {
      state.account = feedback.data.account;
    },
  })
  .action('pay', {
    on: 'correct',
    tool: pay,
    args: ({ state }) => bill.parse(state.bill),
    onRejected: 'refused',
    onExpired: 'refused',
    // The invoice has been paid before, with another amount.
    onError: { key_conflict: 'refused' },
  })
  .action('post', {
    on: 'pay',
    tool: post,
    // The approvers may have changed the amount, so it comes from the payment and not from the bill.
    args: ({ payload, state }) => ({ transfer: payload.transfer, amount: payload.amount, account: state.account }),
    onError: 'ledger-failed',
  })
  .end('paid', { on: 'post', output: ({ payload }) => payload })
  .end('declined', { on: or('wrong', 'refused'), output: ({ error }) => error?.comment ?? error?.message ?? null })
  .end('reversed', { on: 'ledger-failed', undo: true, output: ({ error }) => error })
  .end('withdrawn', { on: 'cancelled', undo: true });
