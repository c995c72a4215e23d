// Measures how soon the console shows a long list of runs, a run of many turns and a run of many items, in Chromium.
//
//   npm run bench:console -- [runs] [turns] [items]

import { availableParallelism, loadavg } from 'node:os';
import { agent, flow, project, tool } from 'evercrew';
import { connect } from 'evercrew/client';
import { createHandler } from 'evercrew/http';
import { scriptedModel, testEnvironment } from 'evercrew/testing';
import type { Page } from 'playwright-core';
import { z } from 'zod';
import { launchBrowser } from '../test/browser/launch-browser.js';
import { listen } from '../test/http/listen.js';

const [runs = 10_000, turns = 1000, items = 5000] = process.argv.slice(2).map(Number);
const START_BATCH = 50;

const count = tool({
  name: 'count',
  description: 'Counts.',
  effect: 'read',
  input: z.object({ n: z.number() }),
  run: ({ n }) => n + 1,
});
const llm = scriptedModel(({ turn }) =>
  turn + 1 < turns ? { toolCalls: [{ name: 'count', args: { n: turn } }] } : 'Done.',
);
const counter = agent({
  name: 'counter',
  role: 'Counter',
  goal: 'Count.',
  backstory: 'Patient.',
  tools: [count],
  maxIter: turns,
  llm,
});
const wide = flow({ name: 'wide' }).action('count', {
  tool: count,
  each: () => Array.from({ length: items }, (_, n) => n),
  concurrency: 20,
  args: ({ item }) => ({ n: item }),
});

/** Prints the time until `act` has ended, and the longest that the page was unable to answer meanwhile. */
async function measure(page: Page, what: string, act: () => Promise<unknown>): Promise<void> {
  const began = performance.now();
  await act();
  const ms = Math.round(performance.now() - began);
  const blockedMs = await page.evaluate('Math.round(Math.max(0, ...longTasks.splice(0)))');
  console.log(`${what}: ${ms} ms, blocked for at most ${String(blockedMs)} ms`);
}

const served = project({
  flows: [wide],
  agents: [counter],
  http: { authenticate: () => ({ name: 'bench', roles: ['admin'] }) },
});
const { client, address, close } = await testEnvironment(served);
// No worker polls this queue, so its runs cost only their start.
const idle = await connect({ address, taskQueue: 'idle' });
const [server, idleServer] = [
  await listen(createHandler({ client, project: served })),
  await listen(createHandler({ client: idle, project: served })),
];
const browser = await launchBrowser();
try {
  const long = { turns: await client.start('counter', { prompt: 'Count.' }), items: await client.start('wide') };
  for (const run of Object.values(long)) if ((await run.result()).error) throw new Error(`${run.id} failed.`);
  for (let started = 0; started < runs; started += START_BATCH)
    await Promise.all(Array.from({ length: START_BATCH }, () => idle.start('wide')));
  console.log(`${availableParallelism()} cores, load ${loadavg()[0]?.toFixed(1)}`);

  const page = await browser.newPage({ viewport: { width: 1400, height: 900 } });
  page.setDefaultTimeout(120_000);
  await page.addInitScript(
    'longTasks = []; new PerformanceObserver((list) => longTasks.push(...list.getEntries().map((task) => task.duration))).observe({ type: "longtask" })',
  );
  const firstRun = page.locator('tbody a').first();
  await measure(page, `The first page of ${runs} runs`, () =>
    page.goto(`${idleServer.url}/#/runs`).then(() => firstRun.waitFor()),
  );
  const shown = await firstRun.getAttribute('href');
  await measure(page, 'The next page', async () => {
    await page.getByRole('link', { name: 'Next page' }).click();
    await page.locator(`tbody tr:first-child a:not([href="${shown}"])`).waitFor();
  });

  for (const [kind, run] of Object.entries(long)) {
    await page.goto('about:blank');
    await measure(page, `The whole tree of ${kind === 'turns' ? turns : items} ${kind}`, async () => {
      await page.goto(`${server.url}/#/runs/${run.id}`);
      await page.locator('[aria-level="1"] [aria-label="done"]').waitFor();
    });
    await measure(page, 'Its last row, with its details', async () => {
      await page.getByRole('tree').press('End');
      if (kind === 'items') for (const key of ['ArrowRight', 'End']) await page.getByRole('tree').press(key);
      await page.getByRole('heading', { name: kind === 'turns' ? 'Reply' : 'Result', exact: true }).waitFor();
    });
    await measure(page, 'Its graph', () =>
      page
        .getByRole('tab', { name: 'Graph' })
        .click()
        .then(() => page.locator('.graph').waitFor()),
    );
  }
} finally {
  await browser.close();
  for (const each of [server, idleServer]) each.close();
  await idle.close();
  await close();
}
