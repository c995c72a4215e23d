import { readdirSync, readFileSync } from 'node:fs';
import { flow, project, tool } from 'evercrew';
import { scriptedModel, testEnvironment } from 'evercrew/testing';
import { expect, it } from 'vitest';
import { z } from 'zod';

const pay = tool({ name: 'pay', description: 'Pays.', input: z.object({}), run: () => 'paid' });
const shop = project({ flows: [flow({ name: 'shop' }).action('pay', { tool: pay })] });
const run = () => 'fake';

it.for([
  [{ tools: { pya: run } }, 'the project has no tool "pya". It has "pay".'],
  [{ tools: { toString: run } }, 'no tool "toString"'],
  [{ tools: new Map([['pay', run]]) }, 'tools: '],
  [{ tools: { pay: 'paid' } }, 'tools.pay: expected an object'],
  [{ tools: { pay: undefined } }, 'tools.pay: expected an object'],
  [{ tools: { pay: {} } }, '"run" is missing'],
  [{ tools: { pay: { run, approval: false } } }, 'unknown option "approval"'],
  [{ tools: { pay: { run, undo: run } } }, 'the tool has no undo'],
  [{ tools: [pay] }, 'tools: '],
  [{ llm: ['a reply'] }, 'llm: expected a model string'],
  [{ llm: scriptedModel([]), model: 'openai/gpt-5' }, '"llm" or "model"'],
] as const)('refuses the options %# before it starts anything', async ([options, message]) => {
  await expect(testEnvironment(shop, options as never)).rejects.toThrow(message);
});

// A new reader of real time must either use the store's clock, or be added here because it measures the process.
it("reads real time in operations and in the store only where a test's clock must not apply", () => {
  const source = new URL('../../src/', import.meta.url);
  const readers = ['activities', 'store'].flatMap((folder) =>
    readdirSync(new URL(folder, source), { recursive: true, encoding: 'utf8' })
      .map((file) => `${folder}/${file.replaceAll('\\', '/')}`)
      .filter((file) => file.endsWith('.ts'))
      .filter((file) => /Date\.now|new Date\(\)/.test(readFileSync(new URL(file, source), 'utf8'))),
  );
  expect(readers.sort()).toEqual([
    'activities/agent/spread-wakes.ts',
    'activities/cancellation.ts',
    'activities/dispatcher.ts',
    'activities/flow/calls/run-round.ts',
    'activities/flow/calls/step-execution.ts',
    'activities/listeners/webhooks.ts',
    'activities/python/program-replay.ts',
    'activities/python/run-program-round.ts',
    'activities/receipts/claim-runner.ts',
    'activities/receipts/lease.ts',
    'activities/receipts/with-receipt.ts',
    'activities/remote-read.ts',
    'activities/segments/segment-run.ts',
    'store/database/store-outage.ts',
    'store/drivers/sqlite-file-monitor.ts',
  ]);
});
