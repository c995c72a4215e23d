import { type Browser, chromium } from 'playwright-core';
import { findExecutable } from '../../dist/temporal/embedded/cli-installers.js';

export const BROWSER_NAMES = ['chromium', 'chromium-browser', 'google-chrome'];

export const browserPath =
  process.env.CHROMIUM_PATH?.trim() || BROWSER_NAMES.map((name) => findExecutable(name)).find(Boolean);

export function launchBrowser(): Promise<Browser> {
  return chromium.launch({
    executablePath: browserPath,
    // Playwright's routes restrict only pages. These flags also restrict the browser's own requests.
    args: ['--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1', '--no-proxy-server', '--disable-quic'],
  });
}
