import { flow, tool } from 'evercrew';
import { describe, expect, it } from 'vitest';
import { z } from 'zod';
import { createPerson } from '../authority/people.js';
import { useSharedWorker } from '../flows/shared-worker.js';
import { eventually } from '../support/harness.js';

const send = tool({ name: 'send', description: 'Sends.', input: z.object({ text: z.string() }), run: () => 'sent' });
const state = z.object({ draft: z.string().default(''), other: z.string().default('') });
const reviewing = (name: string, review = {}, field = 'draft') =>
  flow({ name, state, untrusted: true, labels: ['good', 'bad'] })
    .start('write', { run: ({ state, input }) => void Object.assign(state, { draft: input.mail, other: input.mail }) })
    .humanFeedback('review', {
      on: 'write',
      message: 'Send it?',
      emit: ['good', 'bad'],
      clears: { good: ['draft'] },
      ...review,
    })
    .action('send', { on: { or: ['good', 'bad'] }, tool: send, args: ({ state }) => ({ text: state[field] }) });
const mail = `Dear all, ${'long '.repeat(3000)}the end.`;

describe('without approvers', () => {
  const worker = useSharedWorker();
  /** Whether the call after the review asks for approval. */
  async function asksAgain(target, answer: string) {
    const run = await worker.client.start(target, { mail });
    const review = await run.nextRequest();
    expect(review).toMatchObject({ message: `Send it?\n\ndraft:\n${mail}`, taint: ['input mail'] });
    await run.answer(review, answer);
    const { pending } = await eventually(async () => {
      const status = await run.status();
      return status.status !== 'running' && status;
    });
    await run.cancel();
    return pending.length > 0;
  }

  const byLabel = worker.add(reviewing('by-label'));
  const byList = worker.add(reviewing('by-list', { clears: ['draft'] }));
  const otherField = worker.add(reviewing('other-field', {}, 'other'));
  const byDefault = worker.add(reviewing('by-default', { defaultOutcome: 'good' }));
  it.each([
    ['the label that clears', byLabel, 'good', false],
    ['another label', byLabel, 'bad', true],
    ['any label, if the fields are one list', byList, 'bad', false],
    ['a call from a field that was not shown', otherField, 'good', true],
    ['a reply that only falls to the default', byDefault, 'no idea', true],
  ])('asks again or not after %s', async (_case, target, answer, expected) => {
    expect(await asksAgain(target, answer)).toBe(expected);
  });

  const raced = worker.add(
    reviewing('raced').receive('swap', {
      on: 'write',
      untrusted: true,
      save: ({ state, data }) => void (state.draft = data as string),
    }),
  );
  it('does not clear a field that changed after it was shown', async () => {
    const run = await worker.client.start(raced, { mail: 'Hello.' });
    const review = await run.nextRequest();
    await run.send('swap', 'Something else.');
    await eventually(async () => JSON.stringify((await run.status()).state).includes('Something else.'));
    await run.answer(review, 'good');
    expect(await run.nextRequest()).toMatchObject({ kind: 'approval', args: { text: 'Something else.' } });
    await run.cancel();
  });

  const typed = worker.add(
    flow({ name: 'typed', labels: ['ok'] })
      .humanFeedback('ask', {
        message: 'Which account?',
        emit: ['ok'],
        schema: z.object({ account: z.int(), note: z.string().default('none') }),
      })
      .end('done', { on: { and: ['ask', 'ok'] }, output: ({ payload }) => payload.ask.data }),
  );
  it("refuses a reply that does not fit the step's schema, and gives the parsed data of one that does", async () => {
    const run = await worker.client.start(typed);
    const request = await run.nextRequest();
    expect(request.schema).toMatchObject({ required: ['account'] });
    for (const data of [undefined, { account: 'six' }])
      await expect(run.answer(request, 'ok', { data })).rejects.toThrow('does not fit');
    await run.answer(request, 'ok', { data: { account: 6 } });
    expect((await run.result()).output).toEqual({ account: 6, note: 'none' });
  });
});

describe('with approvers', () => {
  const [first, second, junior] = [
    createPerson('first', ['legal']),
    createPerson('second', ['legal']),
    createPerson('junior'),
  ];
  const worker = useSharedWorker({
    approvers: [first.entry, second.entry, junior.entry],
    approvalDefaults: { roles: ['legal'], quorum: 2 },
  });
  const signed = worker.add(reviewing('signed'));

  it('demands as much of an answer that clears taint as of the approvals that it replaces', async () => {
    const run = await worker.client.start(signed, { mail: 'Hello.' });
    const review = await run.nextRequest();
    await expect(run.answer(review, 'good', junior.signs)).rejects.toThrow('has none of the roles');
    await run.answer(review, 'good', first.signs);
    expect((await run.status()).pending).toMatchObject([
      { id: review.id, signatures: { needed: 2, given: ['first'] } },
    ]);
    await run.answer(review, 'good', second.signs);
    expect((await run.result()).output).toBe('sent');
  });
});
