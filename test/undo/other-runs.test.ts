import { flow } from 'evercrew';
import { expect, it } from 'vitest';
import { waitUntilBlocked } from '../flows/redeployable-worker.js';
import { raise, useSharedWorker } from '../flows/shared-worker.js';
import { createBooks } from './books.js';

const worker = useSharedWorker();
const { createTool, linesOf } = createBooks();
const passIn =
  (suffix: RegExp) =>
  ({ run }) =>
    suffix.test(run.id) || raise('Not yet.');
const inner = flow({ name: 'inner' })
  .action('reserve', { tool: createTool('reserve') })
  .listen('first', { on: 'reserve', run: passIn(/-fork\d$/) })
  .action('ship', { on: 'first', tool: createTool('ship') })
  .listen('second', { on: 'ship', run: passIn(/-fork2$/) });
const forked = worker.add(
  flow({ name: 'forked' }).flow('inner', { flow: inner }).end('over', { on: 'inner', undo: true }),
);
const fork = ({ id }, number: number) => worker.client.fork(id, { id: `${id}-fork${number}` });

it.concurrent('undoes the effect of another fork on which this one has built', async () => {
  const origin = await worker.client.kickoff(forked);
  await (await fork(origin, 1)).result();
  const second = await fork(origin, 2);
  expect((await second.result()).undo?.remaining).toEqual([]);
  expect(linesOf(second)).toEqual(['undo ship', 'undo reserve']);
});

it.concurrent('refuses to undo a run on which a fork builds, and names the fork', async () => {
  const origin = await worker.client.start(forked);
  await origin.result();
  const first = await fork(origin, 1);
  await first.result();
  const refused = await (await origin.undo()).result();
  expect(refused.error).toMatchObject({ code: 'run_forked', message: expect.stringContaining(first.id) });
  expect(linesOf(origin)).toEqual(['reserve']);
  expect((await (await first.undo()).result()).undo?.undone).toHaveLength(2);
  expect((await (await origin.undo()).result()).outcome).toBe('undone');
});

const paying = (name: string) =>
  flow({ name }).action('pay', { tool: createTool('pay', { key: ({ item }) => item }), args: () => ({ item: '7' }) });
const reversing = worker.add(
  paying('reversing')
    .action('fragile', { on: 'pay', tool: createTool('fragile', { undo: () => raise('Bank closed.') }) })
    .end('over', { on: 'fragile', undo: true }),
);
const later = worker.add(paying('later'));
it.concurrent('keeps another run from a business key whose undo has yet to get its turn', async () => {
  const first = await worker.client.start(reversing);
  const request = await first.nextRequest();
  const second = await worker.client.start(later);
  await waitUntilBlocked(second, 'is being undone');
  await first.answer(request, 'done');
  await second.result();
  expect([linesOf(first), linesOf(second)]).toEqual([['pay7', 'fragile', 'undo pay7'], ['pay7']]);
});

const namesake = worker.add(
  flow({ name: 'namesake' }).action('ship', { tool: createTool('ship', { undo: undefined }) }),
);
it.concurrent("does not credit a tool with the undo of another flow's tool of the same name", async () => {
  const run = await worker.client.start(namesake);
  await run.result();
  const result = await (await run.undo()).result();
  expect(result).toMatchObject({ outcome: 'undone', undo: { remaining: [{ reason: 'no_undo' }] } });
});
