import { createOpenAICompatible } from '@ai-sdk/openai-compatible';
import { agent } from 'evercrew';
import { afterAll, describe, expect, it } from 'vitest';
import { office as definitions, effects } from '../console/office.js';
import { eventually } from '../http/bank.js';
import { streamingModel } from '../http/chat/streaming-model.js';
import { browserPath } from './chromium.js';
import { expectAccessible, press, see, useConsole } from './console.js';

describe.skipIf(!browserPath)('runs in the console', () => {
  let model;
  const office = useConsole(async () => {
    model = await streamingModel();
    const poet = agent({
      name: 'poet',
      role: 'Poet',
      goal: 'Rhyme.',
      backstory: 'Slow.',
      llm: createOpenAICompatible({ name: 'fake', baseURL: model.url })('fake'),
    });
    return { agents: [...definitions.agents, poet] };
  });
  afterAll(() => model.close());
  const { open, ask } = office;
  const select = (page, name) => page.getByRole('treeitem', { name }).first().click();
  const panelText = (page) => page.getByRole('tabpanel').innerText();

  /** The model writes its first words, and the rest once the returned function is called. */
  function holdReply(words: string): () => void {
    let release;
    const released = new Promise((resolve) => (release = resolve));
    model.on(words, async function* () {
      yield 'Roses are red, ';
      await released;
      yield 'and so on.';
    });
    return release;
  }

  it('has empty states before the first run', async () => {
    const page = await open('operator', '#/runs');
    await see(page, 'No runs yet');
    await page.getByRole('link', { name: 'Spend' }).click();
    await see(page, 'No model calls in this period');
    await page.goto(`${office.served.url}/#/runs/nothing`);
    await see(page, 'This run was not found');
    await expectAccessible(page);
  });

  it('tells the story of a run, and keeps the place on a reload', async () => {
    const run = await office.served.client.start('research', {}, { tenant: 'acme' });
    const page = await open('operator', `#/runs/${run.id}`);
    await page.getByRole('treeitem', { name: /^done done/ }).waitFor();
    await select(page, /failed price/);
    for (const text of ['jam', 'No jam today.', /office\.ts/]) await see(page, text);
    await expectAccessible(page);
    await page.reload();
    await see(page, 'No jam today.');
    await select(page, /done price/);
    await see(page, 'The result of the tool “price”');
    await page.getByRole('tree').press('ArrowLeft');
    await see(page, 'Please look up the prices.');
    await expectAccessible(page);

    await page.getByRole('tab', { name: 'State' }).click();
    await page.getByRole('tree').press('Home');
    for (const [keys, rounds] of [
      [['ArrowDown'], 1],
      [['ArrowDown', 'ArrowDown'], 2],
    ] as const) {
      for (const key of keys) await page.getByRole('tree').press(key);
      await eventually(async () =>
        expect(await panelText(page)).toMatch(new RegExp(`after the step “count”\\s+rounds\\s+${rounds}`)),
      );
    }
    await page.getByRole('tab', { name: 'Graph' }).click();
    expect(await page.getByRole('img', { name: /The graph/ }).getAttribute('aria-label')).toMatch(
      /count \(2 visits, done\).*done \(done\)\.$/,
    );
    await expectAccessible(page);
  });

  it('shows a reply as it streams, across a broken connection', async () => {
    const release = holdReply('a poem');
    const page = await open('operator', '#/start');
    await see(page, 'Takes prompt');
    await expectAccessible(page);
    await page.getByRole('link', { name: 'Start poet' }).click();
    await page.getByLabel('Prompt').fill('Write a poem.');
    await press(page, 'Start the run');
    await select(page, /running Turn 1/);
    await see(page, 'Roses are red,');
    await see(page, 'Write a poem.');
    office.served.dropConnections();
    release();
    await page.getByRole('treeitem', { name: /done Turn 1/, selected: true }).waitFor();
    await eventually(async () =>
      expect((await panelText(page)).match(/Roses.*/g)).toEqual(['Roses are red, and so on.']),
    );
    await see(page, 'Completed');
  });

  it('starts a run from a form with an upload', async () => {
    const page = await open('operator', '#/start/form');
    await page
      .getByLabel('Report')
      .setInputFiles({ name: 'résumé.txt', mimeType: 'text/plain', buffer: Buffer.from('the text') });
    await page.getByLabel('Count').fill('3');
    for (const [index, tag] of ['x', 'y'].entries()) {
      await press(page, 'Add to Tags');
      await page.getByRole('textbox', { name: `Tags ${index + 1}` }).fill(tag);
    }
    await press(page, 'Remove Tags 1');
    await page.getByLabel('Greeting').fill('');
    await press(page, 'Fill in');
    await page.getByLabel('Street').fill('Elm');
    await see(page, 'résumé.txt is uploaded');
    await expectAccessible(page);
    await press(page, 'Start the run');
    await page.waitForURL(/#\/runs\//);
    const run = await office.served.client.get(page.url().split('/').at(-1));
    expect((await run.result()).output).toEqual({
      count: 3,
      tone: 'kind',
      tags: ['y'],
      greeting: '',
      nickname: null,
      address: { street: 'Elm' },
      text: 'the text',
    });
  });

  it('previews a fork and an undo, and cancels', async () => {
    const { run, link } = await ask('payment', { to: 'weaver', amount: 6 });
    const page = await open('operator', link);
    await press(page, 'Approve');
    await run.result();
    await page.getByRole('link', { name: 'Run of payment' }).click();
    await select(page, /check/);
    await press(page, 'Fork');
    await see(page, '1 effect of this run may happen anew');
    await expectAccessible(page);
    await page.getByLabel('Start from').selectOption('paid');
    await see(page, 'repeats no effect');
    await page.getByLabel('Start from').selectOption('pay');
    await press(page, 'Start the fork');
    await see(page, 'Waiting for a person');
    await press(page, 'Cancel');
    await press(page, 'Cancel the run');
    await see(page, 'Cancelled');

    await page.goBack();
    await page.getByRole('treeitem', { name: /check/, selected: true }).waitFor();
    await press(page, 'Undo');
    await see(page, /"to":"weaver"/);
    await press(page, 'Undo the effects');
    await see(page, 'Undone: pay.');
    expect(effects.filter(([, { to }]) => to === 'weaver').map(([name]) => name)).toEqual(['pay', 'refund']);
  });

  it('filters runs in the URL, and adds up spend', async () => {
    await (await office.served.client.start('research', {}, { tenant: 'globex' })).result();
    const page = await open('operator', '#/runs');
    const names = () => page.locator('tbody strong').allTextContents();
    await page.getByLabel('Status').selectOption('completed');
    await page.getByLabel('Period').selectOption('1h');
    await page.getByLabel('Tenant').fill('globex');
    await page.getByLabel('Tenant').press('Enter');
    expect(page.url()).toContain('#/runs?status=completed&since=1h&tenant=globex');
    await page.reload();
    await eventually(async () => expect(await names()).toEqual(['research']));
    await expectAccessible(page);
    await page.getByLabel('Name').selectOption('rates');
    await see(page, 'No run matches');
    await page.goBack();
    await eventually(async () => expect(await names()).toEqual(['research']));

    await page.getByRole('link', { name: 'Spend' }).click();
    const { cost } = await office.served.client.usage({ tenant: 'globex' });
    const row = page.getByRole('table', { name: 'Spend by tenant' }).getByRole('row', { name: /globex/ });
    expect(Number((await row.innerText()).split('$')[1])).toBeCloseTo(cost, 2);
    await expectAccessible(page);
  });

  it('chats with an approval, and keeps Markdown harmless', async () => {
    const page = await open('operator', '#/start');
    await press(page, 'Chat with clerk');
    const say = async (text) => {
      await page.getByLabel('Message', { exact: true }).fill(text);
      await press(page, 'Send');
    };
    await say('Be hostile.');
    await see(page, 'Image not loaded: pixel');
    expect(await page.getByRole('log').locator('img, a').count()).toBe(0);
    await see(page, '<img src=x');
    await page.getByRole('log').locator('strong', { hasText: 'bold' }).waitFor();

    await say('I want a refund.');
    await see(page, 'Pays a supplier.');
    await page.reload();
    await see(page, 'Pays a supplier.');
    await expectAccessible(page);
    await press(page, 'Approve');
    await see(page, /Done: /);
    await page.getByRole('button', { name: 'Send' }).waitFor();
    expect(await page.locator('.chat-message').count()).toBe(4);
  });

  it('resumes a reply in a chat, and stops one', async () => {
    const release = holdReply('a verse');
    holdReply('an epic');
    const page = await open('operator', '#/chat/poet/one');
    await page.getByLabel('Message', { exact: true }).fill('Say a verse.');
    await page.keyboard.press('Enter');
    await see(page, 'Roses are red,');
    office.served.dropConnections();
    release();
    await see(page, 'and so on.');
    await page.getByLabel('Message', { exact: true }).fill('Say an epic.');
    await press(page, 'Send');
    await page.getByText('Roses are red,').nth(1).waitFor();
    await press(page, 'Stop the reply');
    await page.getByRole('button', { name: 'Send' }).waitFor();
    expect(await page.locator('.chat-message').allInnerTexts()).toEqual([
      'Say a verse.',
      'Roses are red, and so on.',
      'Say an epic.',
      expect.stringMatching(/^Roses are red,/),
    ]);
  });
});
