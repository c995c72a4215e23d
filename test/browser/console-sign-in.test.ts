import { Hono } from 'hono';
import { describe, expect, it, onTestFinished } from 'vitest';
import { createShop } from '../cli/shop-cli.js';
import { listen } from '../http/listen.js';
import { browserPath } from './chromium.js';
import { expectAccessible, openWatchedPage, press, see, useConsole } from './console.js';

describe.skipIf(!browserPath)('signing in to the console', () => {
  const office = useConsole();

  it('takes a key, goes on to the link that was opened, and forgets the key on signing out', async () => {
    const { link } = await office.ask('payment', { to: 'tailor', amount: 8 });
    const page = await office.open(undefined, link);
    const signIn = async (token) => {
      await page.getByLabel('Token or API key').fill(token);
      await press(page, 'Sign in');
    };
    await signIn('stranger');
    await see(page, 'does not accept this token');
    await expectAccessible(page);
    await signIn(' treasurer ');
    await see(page, 'tailor');
    expect(await page.evaluate(() => JSON.stringify(localStorage))).not.toContain('treasurer');
    await press(page, 'Sign out');
    await page.getByLabel('Token or API key').waitFor();
  });

  it("uses a host app's session under its prefix, and cannot be framed", async () => {
    const app = new Hono()
      .get('/framed', (context) => context.html('<iframe src="/back/office"></iframe>'))
      .mount('/back/office', (request) => office.served.handler(request));
    const host = await listen(app.fetch);
    onTestFinished(host.close);
    const page = await openWatchedPage(office.browser, host.url);
    await page.context().addCookies([{ name: 'session', value: 'auditor', url: host.url }]);
    for (const path of ['/back/office', '/back/office/']) {
      await page.goto(host.url + path);
      await page.getByRole('heading', { name: 'Runs', exact: true }).waitFor();
    }
    expect(await page.getByRole('button', { name: 'Sign out' }).count()).toBe(0);
    const framing = await page.context().newPage();
    await framing.goto(`${host.url}/framed`);
    expect(framing.frames()[1].url()).toMatch(/^chrome-error:/);
  });

  it('opens from the link that dev prints', async () => {
    const cli = createShop();
    onTestFinished(cli.remove);
    const dev = cli.start('dev', '--http-port', '0');
    onTestFinished(() => dev.stop('SIGINT'));
    await dev.waitForOutput('Ready.');
    const [, link] = /Console +(\S+)/.exec(dev.captured.stdout);
    const page = await openWatchedPage(office.browser, new URL(link).origin);
    await page.goto(link);
    await see(page, 'Nothing waits for you');
    expect(page.url()).not.toContain('token');
    await cli.run('run', 'order', '--input', 'item=tea', '--id', 'order-1', '--detach');
    await page.getByRole('link', { name: /tea/ }).click();
    await press(page, 'Approve');
    await see(page, 'Approved by local.');
    expect((await cli.json('result', 'order-1')).value.status).toBe('completed');
  });
});
