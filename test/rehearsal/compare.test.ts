import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { compareRecordings } from '../../dist/testing/rehearsal/compare-recordings.js';
import { createRecording } from './sample-recording.js';

const compare = (recorded: object, rehearsed: object) =>
  compareRecordings(createRecording(recorded), createRecording(rehearsed));
const call = (tool: string, args: unknown, source = 'job/a', effect = 'once') => ({ tool, args, source, effect });

describe('comparing a rehearsal with its recording', () => {
  it('tells added, changed and dropped effects apart, and leaves out reads', () => {
    const { effects } = compare(
      { calls: [call('pay', { n: 1 }), call('mail', {}), call('find', 1, 'job/a', 'read')] },
      { calls: [call('pay', { n: 2 }), call('post', {}), call('find', 2, 'job/a', 'read')] },
    );
    expect(effects).toMatchObject({
      added: [{ tool: 'post' }],
      changed: [{ tool: 'pay', args: { n: 2 }, recordedArgs: { n: 1 } }],
      dropped: [{ tool: 'mail' }],
      unchanged: [],
    });
  });

  it('counts an effect that is made twice as added', () => {
    const pay = call('pay', { n: 1 });
    expect(compare({ calls: [pay] }, { calls: [pay, pay] }).effects).toMatchObject({ added: [{}], unchanged: [{}] });
  });

  it('takes an effect for unchanged if only its step or the order of its fields has changed', () => {
    const { effects } = compare(
      { calls: [call('pay', { a: 1, b: 2 })] },
      { calls: [call('pay', { b: 2, a: 1 }, 'b')] },
    );
    expect(effects).toMatchObject({ added: [], changed: [], dropped: [], unchanged: [{}] });
  });

  it('accounts for every effect of both runs, and finds no difference only between equal sets', () => {
    const calls = fc.array(
      fc.tuple(fc.constantFrom('pay', 'mail'), fc.nat(2), fc.constantFrom('a', 'b')).map((parts) => call(...parts)),
      { maxLength: 4 },
    );
    const toSet = (list) => list.map(({ tool, args }) => tool + args).sort();
    fc.assert(
      fc.property(calls, calls, (before, after) => {
        const { added, changed, dropped, unchanged } = compare({ calls: before }, { calls: after }).effects;
        expect(added.length + changed.length + unchanged.length).toBe(after.length);
        expect(dropped.length + changed.length + unchanged.length).toBe(before.length);
        expect(added.length + changed.length + dropped.length === 0).toBe(toSet(before).join() === toSet(after).join());
      }),
      { seed: 3, numRuns: 500 },
    );
  });

  it('marks the steps that only one run took, and not those that merely ended in another order', () => {
    expect(compare({ path: ['a', 'b', 'c'] }, { path: ['b', 'a', 'c'] }).path.some(({ change }) => change)).toBe(false);
    expect(compare({ path: ['a', 'b', 'c'] }, { path: ['a', 'd', 'c'] }).path).toEqual([
      { step: 'a' },
      { step: 'b', change: 'dropped' },
      { step: 'd', change: 'added' },
      { step: 'c' },
    ]);
  });

  it("compares an error's code, and not its words", () => {
    const failed = (code: string, message: string) => ({ status: 'failed', error: { code, message } });
    expect(compare(failed('a', 'One.'), failed('a', 'Two.')).outcome.isSame).toBe(true);
    expect(compare(failed('a', 'One.'), failed('b', 'One.')).outcome.isSame).toBe(false);
  });
});
