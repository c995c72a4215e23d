import { describe, expect, it } from 'vitest';
import { browserPath } from './chromium.js';
import { press, see, useConsole } from './console.js';

describe.skipIf(!browserPath)('an upload in a form of the console', () => {
  const office = useConsole();
  const choose = (page, text: string) =>
    page.getByLabel('Report').setInputFiles({ name: `${text}.txt`, mimeType: 'text/plain', buffer: Buffer.from(text) });

  /** Opens the form. The page does not get the answer to the first upload until `endUpload` is called. */
  async function openWithSlowUpload() {
    const page = await office.open('operator', '#/start/form');
    await page.getByLabel('Count').fill('1');
    await page.evaluate(() => {
      const { json } = Response.prototype;
      Response.prototype.json = async function () {
        if (!this.url.endsWith('/files')) return json.call(this);
        Response.prototype.json = json;
        const answer = await json.call(this);
        await new Promise((resolve) => (globalThis.releaseAnswer = resolve));
        return answer;
      };
    });
    await choose(page, 'first');
    await page.waitForFunction(() => globalThis.releaseAnswer !== undefined);
    return page;
  }

  /** `typed` goes into the focused field in the task after the answer, which is before React's next scheduled render. */
  const endUpload = (page, typed = '') =>
    page.evaluate(async (text) => {
      const { port1, port2 } = new MessageChannel();
      port1.postMessage('');
      await new Promise((resolve) => {
        port2.onmessage = resolve;
        globalThis.releaseAnswer();
      });
      if (text) document.execCommand('insertText', false, text);
      await new Promise((resolve) => setTimeout(resolve, 100));
    }, typed);

  async function startRun(page) {
    await press(page, 'Start the run');
    await page.waitForURL(/#\/runs\//);
    const run = await office.served.client.get(page.url().split('/').at(-1));
    return (await run.result()).output;
  }

  it('is kept when it ends just as a key is pressed in another field', async () => {
    const page = await openWithSlowUpload();
    await page.getByLabel('Count').press('End');
    await endUpload(page, '2');
    await see(page, 'first.txt is uploaded');
    expect(await startRun(page)).toMatchObject({ count: 12, text: 'first' });
  });

  it('does not replace a file that was chosen later', async () => {
    const page = await openWithSlowUpload();
    await choose(page, 'second');
    await see(page, 'second.txt is uploaded');
    await endUpload(page);
    expect(await startRun(page)).toMatchObject({ text: 'second' });
  });

  it('does not bring back a file that was taken out', async () => {
    const page = await openWithSlowUpload();
    await page.getByLabel('Report').setInputFiles([]);
    await endUpload(page);
    expect(await page.getByText('is uploaded').count()).toBe(0);
    expect(await page.getByLabel('Report').evaluate((input) => input.validity.valueMissing)).toBe(true);
  });
});
