import { expect, it } from 'vitest';
import { RunningFunction } from '../../dist/activities/flow/calls/running-function.js';

it('sends a call beyond the limit of open calls only if the answers of the others wait for it', async () => {
  const { signal } = new AbortController();
  const running = new RunningFunction([], 0);
  for (let index = 0; index < 103; index++) void running.addCall(`call${index}`, 'pay', {});
  expect((await running.advance(signal)).calls).toHaveLength(100);
  running.sendNext(await running.expectCall({ id: 'call102-1', target: 'pay' }, signal));
  expect(await running.advance(signal)).toMatchObject({ calls: [{ id: 'call102-1' }] });
  expect(await running.advance(signal)).toEqual({ calls: [] });
});
