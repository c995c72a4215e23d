import { join } from 'node:path';
import { expect, it, onTestFinished, vi } from 'vitest';
import { Bench } from '../../dist/activities/bench.js';
import { guard } from '../../dist/activities/guard.js';
import { callModel } from '../../dist/models/call.js';
import { openStore } from '../../dist/store/open.js';
import { scriptedModel } from '../../dist/testing/index.js';
import { latch, newPlace } from '../support/harness.js';

it('sends no request from a worker that froze while it prepared one, once another has recorded the reply', async () => {
  const store = await openStore(join((await newPlace()).folder, 'store.db'));
  // With its clock and its renewals stopped, the first call is as good as frozen.
  vi.useFakeTimers({ toFake: ['Date', 'setInterval', 'clearInterval'] });
  onTestFinished(() => {
    vi.useRealTimers();
    store.close();
  });
  const { signal } = new AbortController();
  const call = { run: { key: 'run' }, epoch: 'run', attempt: '1' };
  const bench = new Bench({ store } as never, call as never, { cancelled: signal, interrupted: signal }, 1, () => {});
  const model = scriptedModel(['first', 'second']);
  const ask = (prepare: () => unknown) =>
    guard(
      bench,
      { key: 'turn', what: 'The call', timeoutMs: 60_000, passes: () => true },
      async ({ signal, confirm }) => {
        await prepare();
        const messages = [{ role: 'user' as const, text: 'Hello.' }];
        return callModel(model, { messages, tools: [], toolChoice: 'auto', settings: {}, signal, beforeSend: confirm });
      },
    );

  const [frozen, thawed] = [latch(), latch()];
  const sleeper = ask(() => {
    frozen.open();
    return thawed.opened;
  });
  await frozen.opened;
  vi.setSystemTime(Date.now() + 5000);
  const { value } = await ask(() => {});
  thawed.open();

  expect(await sleeper).toMatchObject({ value: { reply: { parts: [{ text: 'first' }] } }, recorded: true });
  expect(value).toMatchObject({ reply: { parts: [{ text: 'first' }] } });
  expect(model.requests).toHaveLength(1);
});
