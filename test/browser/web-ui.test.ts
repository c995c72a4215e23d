import { join } from 'node:path';
import type { Page } from 'playwright-core';
import { expect, it, onTestFinished, vi } from 'vitest';
import { findTemporalBinary } from '../../dist/server/binary.js';
import { startDevServer } from '../../dist/server/dev-server.js';
import { shop } from '../cli/shell.js';
import { browserPath, pageConfinedTo } from './chromium.js';

/** The Web UI reads most things once, when a page loads. */
function reloadUntil(page: Page, check: () => Promise<void>): Promise<void> {
  const attempt = () =>
    check().catch(async (error: unknown) => {
      await page.reload();
      throw error;
    });
  return vi.waitFor(attempt, { timeout: 120_000 });
}

const BRIEFLY = { timeout: 10_000 };

async function sendDecide(page: Page, payload: string): Promise<void> {
  await page.getByRole('button', { name: 'More Actions' }).click();
  await page.getByRole('menuitem', { name: 'Send a Signal' }).click();
  const form = page.getByRole('dialog', { name: 'Send a Signal' });
  await form.getByRole('button', { name: 'Select a signal' }).click();
  await form.getByRole('option', { name: 'decide' }).click();
  await form.locator('[contenteditable]').fill(payload);
  await form.getByRole('button', { name: 'Submit' }).click();
  await form.waitFor({ state: 'hidden' });
}

it.skipIf(!browserPath)('shows why a run waits, and takes its approval from the signal form', async () => {
  const binary = await findTemporalBinary({ onProgress: console.error });
  // A developer's own settings must never point the commands at their server or state.
  for (const name of Object.keys(process.env)) if (/^(TEMPORAL|EVERCREW)_/.test(name)) delete process.env[name];
  const cli = shop();
  onTestFinished(cli.remove);
  const server = await startDevServer({ home: join(cli.folder, '.evercrew'), binary, port: 0, uiPort: 0 });
  onTestFinished(() => server.stop());
  process.env.TEMPORAL_ADDRESS = server.address;
  const origin = server.uiUrl ?? '';
  const page = await pageConfinedTo(origin);

  // With no worker yet, the run is in the list, and its page says what it lacks.
  expect((await cli.run('run', 'order', '--input', 'item=<b>tea</b>', '--id', 'order-1', '--detach')).code).toBe(0);
  await page.goto(`${origin}/namespaces/default/workflows`);
  const link = page.getByRole('link', { name: 'order-1', exact: true }).first();
  await reloadUntil(page, () => link.waitFor(BRIEFLY));
  await link.click();
  await page.getByText('No Workers Running').first().waitFor();

  // One worker takes it as far as the approval and is killed. Another answers for it.
  const first = cli.start('worker');
  await cli.start('result', 'order-1').says('Approval needed');
  await first.stop('SIGKILL');
  await cli.start('worker').says('Ready.');

  await page.getByRole('tab', { name: 'User Metadata' }).click();
  await page.waitForURL(/user-metadata/);
  const details = page.frameLocator('main iframe').last();
  await reloadUntil(page, () => details.getByText('Approval needed').waitFor(BRIEFLY));
  expect(await details.locator('main').innerText()).toContain('item: "<b>tea</b>"');
  const payload = await details.locator('code', { hasText: '"digest"' }).innerText();

  // A payload that was copied wrongly changes nothing, and the page says why.
  await sendDecide(page, JSON.stringify({ ...JSON.parse(payload), digest: 'f00' }));
  await reloadUntil(page, () =>
    details
      .getByText(/ignored/i)
      .first()
      .waitFor(BRIEFLY),
  );
  expect(cli.shipped('order-1')).toEqual([]);

  await sendDecide(page, payload);
  expect((await cli.json('result', 'order-1')).value).toMatchObject({ status: 'completed', outcome: 'shipped' });
  expect(cli.shipped('order-1')).toEqual([{ run: 'order-1', item: '<b>tea</b>', count: 1 }]);

  await page.getByRole('tab', { name: 'Timeline' }).click();
  await page.waitForURL(/timeline/);
  await reloadUntil(page, () => page.getByText('"shipped"').first().waitFor(BRIEFLY));
  for (const row of ['pack', 'ship: ship']) await page.locator('svg').getByText(row, { exact: true }).first().waitFor();
});
