import { join } from 'node:path';
import type { Page } from 'playwright-core';
import { expect, it, onTestFinished } from 'vitest';
import { startDevServer } from '../../dist/temporal/embedded/dev-server.js';
import { findOrInstallTemporalCli } from '../../dist/temporal/embedded/temporal-cli.js';
import { createShop } from '../cli/shop-cli.js';
import { eventually } from '../support/harness.js';
import { browserPath, launchBrowser, openConfinedPage, WAIT_TIMEOUT_MS } from './chromium.js';

async function reloadAndOpenTab(page: Page, tab: string): Promise<void> {
  await page.reload();
  await page.getByRole('tab', { name: tab }).click();
}

async function sendDecideSignal(page: Page, payload: object): Promise<void> {
  await page.getByRole('button', { name: 'More Actions' }).click();
  await page.getByRole('menuitem', { name: 'Send a Signal' }).click();
  const form = page.getByRole('dialog', { name: 'Send a Signal' });
  await form.getByRole('button', { name: 'Select a signal' }).click();
  await form.getByRole('option', { name: /^decide/ }).click();
  const editor = form.locator('[contenteditable]');
  await editor.fill(JSON.stringify(payload));
  // On blur the editor commits its text and reformats it, which moves the Submit button.
  await editor.blur();
  await editor.locator('.cm-line').nth(2).waitFor();
  await form.getByRole('button', { name: 'Submit' }).click();
  await form.waitFor({ state: 'hidden' });
}

it.skipIf(!browserPath)('shows why a run waits, and takes its approval from the signal form', async () => {
  const binary = await findOrInstallTemporalCli({ onProgress: console.error });
  // A developer's own settings must never point the commands at their server or state.
  for (const name of Object.keys(process.env)) if (/^(TEMPORAL|EVERCREW)_/.test(name)) delete process.env[name];
  const cli = createShop();
  onTestFinished(cli.remove);
  const server = await startDevServer({ home: join(cli.folder, '.evercrew'), binary, port: 0, uiPort: 0 });
  onTestFinished(() => server.stop());
  process.env.TEMPORAL_ADDRESS = server.address;
  const origin = server.uiUrl ?? '';
  const browser = await launchBrowser();
  onTestFinished(() => browser.close());
  const page = await openConfinedPage(browser, origin);

  // With no worker yet, the run is in the list, and its page says what it lacks.
  expect((await cli.run('run', 'order', '--input', 'item=<b>tea</b>', '--id', 'order-1', '--detach')).code).toBe(0);
  await eventually(async () => (await cli.json('list')).value.length > 0, WAIT_TIMEOUT_MS);
  await page.goto(`${origin}/namespaces/default/workflows`);
  await page.getByRole('link', { name: 'order-1', exact: true }).first().click();
  await page
    .getByText(/no workers (polling|running)/i)
    .first()
    .waitFor();

  // The first worker takes the run as far as the approval and is killed. A second worker answers its queries.
  const first = cli.start('worker');
  await cli.start('result', 'order-1').waitForOutput('Approval needed');
  await first.stop('SIGKILL');
  await cli.start('worker').waitForOutput('Ready.');

  // The Web UI fetches most data only on page load, so the test waits until the server has the data, then reloads.
  const fetchStatus = async () => (await cli.json('status', 'order-1')).value;
  await eventually(async () => (await fetchStatus()).pending[0].args, WAIT_TIMEOUT_MS);
  await reloadAndOpenTab(page, 'User Metadata');
  const details = page.frameLocator('main iframe').last();
  await details.getByText('Approval needed').waitFor();
  expect(await details.locator('main').innerText()).toContain('item: "<b>tea</b>"');
  const payload = JSON.parse(await details.locator('code', { hasText: '"digest"' }).innerText());

  // A payload that was copied wrongly changes nothing, and the page says why.
  await sendDecideSignal(page, { ...payload, digest: 'f00' });
  await eventually(async () => (await fetchStatus()).signals.length > 0, WAIT_TIMEOUT_MS);
  await reloadAndOpenTab(page, 'User Metadata');
  await details
    .getByText(/ignored/i)
    .first()
    .waitFor();
  expect(cli.shipped('order-1')).toEqual([]);

  await sendDecideSignal(page, payload);
  expect((await cli.json('result', 'order-1')).value).toMatchObject({ status: 'completed', outcome: 'shipped' });
  expect(cli.shipped('order-1')).toEqual([{ run: 'order-1', item: '<b>tea</b>', count: 1 }]);

  await reloadAndOpenTab(page, 'Timeline');
  await page.getByText('"shipped"').first().waitFor();
  for (const row of ['pack', 'ship.args']) await page.locator('svg').getByText(row).first().waitFor();
});
