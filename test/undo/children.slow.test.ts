import { flow } from 'evercrew';
import { expect, it } from 'vitest';
import { hang, raise, useSharedWorker, waitForEvent } from '../flows/shared-worker.js';
import { eventually } from '../support/harness.js';
import { createBooks } from './books.js';

const worker = useSharedWorker();
const { createTool, linesOf } = createBooks();
const HISTORY_LIMIT = 100;
const child = flow({ name: 'child', labels: ['stop'], onCancelled: 'stop', undoOn: ['cancelled'] })
  .action('ship', { tool: createTool('ship') })
  .receive('wait', { on: 'ship' })
  .action('release', { on: 'stop', tool: createTool('release', { undo: undefined }) });
const COMPENSATED = ['ship', 'release', 'undo ship'];
const middle = flow({ name: 'middle' }).flow('child', { flow: child });

async function lengthenHistory({ id }) {
  const handle = worker.temporal.workflow.getHandle(id);
  await Promise.all(Array.from({ length: HISTORY_LIMIT + 30 }, () => handle.signal('noise')));
  return handle;
}

const draining = worker.add(
  flow({ name: 'draining' })
    .flow('middle', { flow: middle })
    .receive('go')
    .listen('long', { on: 'go', run: hang, effect: 'once' }),
);
it.concurrent('resumes a suspended child and its child, so that a cancel reaches them', async () => {
  const run = await worker.startWithShortHistory(draining, {}, HISTORY_LIMIT);
  await waitForEvent(run, 'step.started', 'wait');
  await run.send('go');
  await eventually(async () => (await run.receipts()).some(({ tool }) => tool === 'long'));
  const handle = await lengthenHistory(run);
  await eventually(async () => !(await handle.describe()).raw.pendingChildren?.length);
  await run.cancel();
  expect(await run.result()).toMatchObject({ status: 'cancelled', undo: { undone: [{ tool: 'ship' }] } });
  expect(linesOf(run)).toEqual(COMPENSATED);
});

const stuck = flow({ name: 'stuck' })
  .action('fragile', { tool: createTool('fragile', { undo: () => raise('Bank closed.') }) })
  .end('over', { on: 'fragile', undo: true });
const branching = worker.add(
  flow({ name: 'branching' })
    .flow('between', { flow: flow({ name: 'between' }).flow('stuck', { flow: stuck }) })
    .receive('go')
    .action('ship', { on: 'go', tool: createTool('ship') }),
);
it.concurrent('goes on with other branches while a child that waits in its undo cannot be suspended', async () => {
  const run = await worker.startWithShortHistory(branching, {}, HISTORY_LIMIT);
  const request = await run.nextRequest();
  await lengthenHistory(run);
  await run.send('go');
  await eventually(() => linesOf(run).includes('ship'));
  await run.answer(request, 'done');
  expect((await run.result()).status).toBe('completed');
});

const halting = worker.add(
  flow({ name: 'halting' })
    .flow('child', { flow: child })
    .receive('go')
    .listen('break', { on: 'go', run: () => raise('Broken.') }),
);
it.concurrent('cleans up a child that its parent stops because another branch has failed', async () => {
  const run = await worker.client.start(halting);
  await waitForEvent(run, 'step.started', 'wait');
  await run.send('go');
  expect((await run.result()).error?.message).toContain('Broken.');
  expect(linesOf(run)).toEqual(COMPENSATED);
});

const cleanedUp = flow({ name: 'cleaned-up', labels: ['stop'], onCancelled: 'stop' })
  .receive('wait')
  .listen('release', { on: 'stop', run: () => 'released' });
const retrying = worker.add(
  flow({ name: 'retrying' }).flow('child', { flow: cleanedUp, timeout: '1s', retry: { attempts: 2, delay: '1h' } }),
);
it.concurrent('does not retry a child whose timeout has made it clean up', async () => {
  expect((await worker.client.kickoff(retrying)).error?.code).toBe('timeout');
});

const givingUp = worker.add(
  flow({ name: 'giving-up' }).flow('stuck', { flow: stuck }).end('over', { on: 'stuck', undo: true }),
);
it.concurrent("does not ask again about a child's undo on which a person has given up", async () => {
  const run = await worker.client.start(givingUp);
  await run.answer(await run.nextRequest(), 'fail');
  expect((await run.result()).undo).toMatchObject({ remaining: [{ tool: 'fragile', reason: 'failed' }] });
});
