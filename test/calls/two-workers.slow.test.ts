import { flow, project, tool } from 'evercrew';
import { connect } from 'evercrew/client';
import { createWorker } from 'evercrew/worker';
import { expect, it, onTestFinished } from 'vitest';
import { z } from 'zod';
import { connectTemporalClient } from '../authority/temporal.js';
import { newPlace } from '../support/harness.js';
import { createTargets } from './targets.js';

const { writing, pay: plainPay, createPay, countPrompts, paidBy } = createTargets();

it('makes each call once while two live workers take turns at one step', async () => {
  const temporal = await connectTemporalClient();
  onTestFinished(temporal.close);
  // The sticky queue would keep the workflow on one worker, so each payment resets it.
  const pay = createPay('pay', {
    async run(args, context) {
      const execution = { workflowId: context.run.id };
      await temporal.workflow.workflowService.resetStickyTaskQueue({ namespace: 'default', execution });
      return plainPay.run(args, context);
    },
  });
  const starts: string[] = [];
  // Temporal picks the worker, so the step goes on until its function has moved to the other worker and back.
  const hasMoved = tool({
    name: 'has_moved',
    description: 'Reads.',
    effect: 'read',
    input: z.object({}),
    run: () => starts.filter((name, index) => name !== starts[index - 1]).length > 2,
  });
  const createFlow = (workerName: string) =>
    flow({ name: 'shared' }).start('work', {
      uses: [writing, pay, hasMoved],
      async run({ call }) {
        starts.push(workerName);
        const results = [];
        do {
          const topics = [0, 1, 2, 3].map((index) => `topic-w${results.length + index}`);
          const jobs = topics.map(async (topic) => call(pay, { to: (await call(writing, { topic })).raw }));
          results.push(...(await Promise.all(jobs)));
          await call(pay, { to: 'fee' });
        } while (!(await call(hasMoved)) || results.length < 12);
        return results;
      },
    });
  const place = await newPlace();
  for (const name of ['first', 'second']) {
    const worker = await createWorker({
      ...place,
      project: project({ flows: [createFlow(name)] }),
    });
    void worker.run();
    onTestFinished(() => worker.shutdown());
  }
  const client = await connect({ ...place, onProgress: () => {} });
  onTestFinished(() => client.close());

  const result = await client.kickoff('shared');
  expect(result.error).toBeUndefined();
  const drafts = result.output.map((_receipt, index) => `On topic-w${index}.`);
  expect(result.output).toEqual(drafts.map((draft) => `paid ${draft}`));
  expect(paidBy(result).sort()).toEqual(drafts.concat(Array(drafts.length / 4).fill('fee')).sort());
  expect([countPrompts('w'), result.usage.modelCalls]).toEqual([drafts.length, drafts.length]);
});
