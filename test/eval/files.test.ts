import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, expect, it, vi } from 'vitest';
import { z } from 'zod';
import { readCases } from '../../dist/cli/eval/read-cases.js';
import { flow, project } from '../../dist/index.js';
import { readBaseline } from '../../dist/testing/eval/baseline.js';
import { claimEvalFolder } from '../../dist/testing/eval/eval-folder.js';

const folder = mkdtempSync(join(tmpdir(), 'evercrew-eval-'));
afterAll(() => rmSync(folder, { recursive: true }));

const warn = vi.fn();

function save(name: string, text: string) {
  writeFileSync(join(folder, name), text);
  return join(folder, name);
}

function read(name: string, text: string, shape: z.ZodRawShape = { item: z.string(), count: z.number().optional() }) {
  const order = flow({ name: 'order', input: z.object(shape) })
    .start('go', { run: () => {} })
    .end('done', { on: 'go' });
  const shop = project({ flows: [order] });
  return readCases(save(name, text), shop, shop.catalogue.get('order')!, warn);
}

it('reads the same cases from a spreadsheet and from JSON Lines', async () => {
  const cases = await read('a.csv', '\uFEFFOrders\r\nID;Item;Count;Expected\r\nfirst;chair;2;yes\r\n;desk;;\r\n');
  expect(cases).toMatchObject([
    { id: 'first', input: { item: 'chair', count: 2 }, expected: 'yes' },
    { id: expect.stringMatching(/^[\da-f]{12}$/), label: 'desk', input: { item: 'desk' }, expected: undefined },
  ]);
  const lines = '{"id":"first","input":{"count":2,"item":"chair"},"expected":"yes"}\n{"item":"desk"}';
  expect(await read('a.jsonl', lines)).toEqual(cases);
});

it('warns of a line of totals, and of a column that is no input', async () => {
  await read('a.csv', 'id,item,count,note\na,chair,2,yes\nTotal,,2,');
  expect(warn.mock.calls.join()).toMatch(/empty input in case 2.*names no input "note"/);
});

it('refuses expected values under another name', async () => {
  for (const column of ['expect', 'expected_output', 'Expected Output'])
    await expect(read('a.csv', `item,count,${column}\nchair,2,yes`)).rejects.toThrow('Rename it to "expected"');
});

it('leaves "id" to a flow that has such an input', async () => {
  expect(await read('a.csv', 'id\n7', { id: z.number() })).toMatchObject([{ input: { id: 7 } }]);
});

it.each([
  ['item\nchair\nchair', 'share one input'],
  ['id,item\na,chair\na,desk', 'share the id "a"'],
  ['item,count\nchair,1\ndesk,many', /Case 2 of .*count/],
  ['item,replies\nchair,yes', 'must be a JSON object'],
  ['{"item":"chair","replies":{"review":"ok"}}', 'has replies for "review"'],
  ['{"input":{"item":"chair"},"expect":"yes"}', 'has "expect" beside its "input"'],
])('refuses the cases %j', async (text, message) => {
  await expect(read('cases.txt', text)).rejects.toThrow(message);
});

it('reads a baseline of version 1, and refuses other files', async () => {
  const cases = [{ id: 'a', digest: '8f5860205379', scores: { exact: 1 } }];
  const baseline = { baseline: 1, name: 'triage', iterations: 2, cases };
  const reread = (value: unknown) => readBaseline(save('baseline.json', `\uFEFF${JSON.stringify(value)}`));
  expect(await reread(baseline)).toEqual(baseline);
  await expect(reread({ ...baseline, baseline: 2 })).rejects.toThrow('Update Evercrew');
  await expect(reread({ ...baseline, cases: [...cases, ...cases] })).rejects.toThrow('each id once');
  await expect(reread({ eval: 1 })).rejects.toThrow('is not a baseline');
});

it('does not begin anew unasked while an eval with real effects is unfinished', async () => {
  const identity = { name: 'order', hasRealEffects: true, cases: 'a', options: 'b', code: 'c' };
  const claim = async (changes: object, restarts = false) => {
    const claimed = await claimEvalFolder(folder, { ...identity, ...changes }, restarts);
    await claimed.release({ keep: true });
    return claimed.isResumed;
  };
  expect([await claim({}), await claim({})]).toEqual([false, true]);
  await expect(claim({ code: 'd' })).rejects.toThrow('its code differed');
  expect([await claim({ code: 'd' }, true), await claim({ code: 'd' }, true)]).toEqual([false, false]);
});

it('keeps an unfinished eval with real effects, whatever stubbed evals come after it', async () => {
  const real = { name: 'order', hasRealEffects: true, cases: 'a', options: 'b', code: 'c' };
  const claim = async (changes: object, restarts = false) => {
    const claimed = await claimEvalFolder(join(folder, 'kept'), { ...real, ...changes }, restarts);
    await claimed.release({ keep: true });
    return claimed.isResumed;
  };
  await claim({});
  await claim({ hasRealEffects: false }, true);
  expect(await claim({})).toBe(true);
  for (const name of ['first', 'second', 'third', 'fourth']) await claim({ name, hasRealEffects: false });
  expect([await claim({}), await claim({ hasRealEffects: false })]).toEqual([true, false]);
});
