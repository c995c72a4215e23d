import type { Browser, BrowserContextOptions, Page } from 'playwright-core';
import { onTestFinished } from 'vitest';
import { BROWSER_NAMES, browserPath } from './launch-browser.js';

export { browserPath, launchBrowser } from './launch-browser.js';

export const WAIT_TIMEOUT_MS = 120_000;

if (!browserPath) {
  const problem = `There is no ${BROWSER_NAMES.join(' or ')} on PATH, and CHROMIUM_PATH is not set.`;
  if (process.env.CI === 'true') throw new Error(`${problem} CI needs one.`);
  process.stderr.write(`${problem} The browser test is skipped.\n`);
}

/** Opens a page that can reach only `origin`, which must be on 127.0.0.1. It closes when the test ends. */
export async function openConfinedPage(
  browser: Browser,
  origin: string,
  options: BrowserContextOptions = {},
): Promise<Page> {
  const context = await browser.newContext({
    viewport: { width: 1400, height: 1000 },
    serviceWorkers: 'block',
    ...options,
  });
  onTestFinished(() => context.close());
  context.setDefaultTimeout(WAIT_TIMEOUT_MS);
  await context.route(
    (url) => url.origin !== origin,
    (route) => route.abort(),
  );
  const page = await context.newPage();
  onTestFinished(async ({ task }) => {
    if (task.result?.state === 'fail') console.error(`The page showed:\n${await page.locator('body').ariaSnapshot()}`);
  });
  return page;
}
