// Opens the console in Chromium, against a real server and worker.

import axe from 'axe-core';
import type { Browser, Page } from 'playwright-core';
import { afterAll, beforeAll, expect, onTestFinished } from 'vitest';
import { PEOPLE, serveOffice } from '../console/served-office.js';
import { launchBrowser, openConfinedPage } from './chromium.js';

export const PHONE = { viewport: { width: 375, height: 700 }, hasTouch: true };

/** A person's token is their name. The cookie stands for a host app's session. */
function authenticate({ headers }: Request) {
  const name =
    headers.get('authorization')?.replace('Bearer ', '') ?? /session=(\w+)/.exec(headers.get('cookie') ?? '')?.[1];
  return PEOPLE[name];
}

/** Any page that breaks its own policy, throws, or asks another origin for something fails its test. */
export async function openWatchedPage(browser: Browser, origin: string, options = {}): Promise<Page> {
  const page = await openConfinedPage(browser, origin, options);
  page.setDefaultTimeout(45_000);
  const problems = [];
  page.on('pageerror', (error) => problems.push(error.message));
  page.on(
    'console',
    (message) => /Content Security Policy|Trusted/.test(message.text()) && problems.push(message.text()),
  );
  page.on(
    'request',
    (request) => request.url().startsWith('http') && !request.url().startsWith(origin) && problems.push(request.url()),
  );
  onTestFinished(() => expect(problems).toEqual([]));
  return page;
}

export function useConsole(listOptions = async () => ({})) {
  const shared = {
    served: undefined,
    browser: undefined,
    async open(person: keyof typeof PEOPLE | undefined, fragment = '', options = {}) {
      const page = await openWatchedPage(shared.browser, shared.served.url, options);
      if (person) await page.goto(`${shared.served.url}/#token=${person}`);
      if (fragment || !person) await page.goto(`${shared.served.url}/${fragment}`);
      return page;
    },
    /** Starts a run, and returns the link of its first request. */
    async ask(name: string, input = {}) {
      const run = await shared.served.client.start(name, input, { tenant: 'acme' });
      const request = await run.nextRequest();
      return { run, request, link: `#/runs/${run.id}/requests/${request.id}` };
    },
  };
  beforeAll(async () => {
    const options = { http: { authenticate }, ...(await listOptions()) };
    [shared.served, shared.browser] = await Promise.all([serveOffice(options), launchBrowser()]);
  });
  afterAll(async () => {
    await shared.browser.close();
    await shared.served.close();
  });
  return shared;
}

export const see = (page: Page, text: string | RegExp) =>
  page.getByText(text).filter({ visible: true }).first().waitFor();
export const press = (page: Page, name: string) => page.getByRole('button', { name, exact: true }).click();

/** Checks the page as it stands, in both themes and at both widths. */
export async function expectAccessible(page: Page): Promise<void> {
  await page.locator('.skeleton').first().waitFor({ state: 'detached' });
  await page.evaluate(axe.source);
  const size = page.viewportSize();
  for (const [colorScheme, viewport] of [
    ['dark', PHONE.viewport],
    ['light', size],
  ]) {
    await page.emulateMedia({ colorScheme });
    await page.setViewportSize(viewport);
    const { violations } = await page.evaluate(() => globalThis.axe.run({ preload: false }));
    const serious = violations.filter(({ impact }) => impact === 'serious' || impact === 'critical');
    expect(serious.map(({ id, nodes }) => `${id}: ${nodes.map(({ html }) => html).join(' ')}`)).toEqual([]);
    expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBeLessThanOrEqual(viewport.width);
  }
}
