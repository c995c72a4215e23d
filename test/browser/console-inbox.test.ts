import { describe, expect, it } from 'vitest';
import { effects, faults, HOSTILE_TEXT } from '../console/office.js';
import { eventually } from '../http/bank.js';
import { browserPath } from './chromium.js';
import { expectAccessible, PHONE, press, see, useConsole } from './console.js';

describe.skipIf(!browserPath)('the inbox', () => {
  const office = useConsole();
  const { open, ask } = office;

  it('shows a new request by itself, and takes its approval from the keyboard', async () => {
    const page = await open('treasurer');
    await see(page, 'Nothing waits for you');
    await expectAccessible(page);
    expect(await page.getByRole('navigation').getByRole('link').allTextContents()).toEqual(['Inbox']);

    const { run } = await ask('payment', { to: 'baker', amount: 40 });
    await page.getByRole('link', { name: /amount: 40 · to: baker/ }).press('Enter');
    for (const text of [
      'Pays a supplier.',
      'The policy of this tool',
      'The step “check” finished',
      /Expires in 2 days/,
    ])
      await see(page, text);
    await expectAccessible(page);
    await page.reload();
    await page.getByRole('heading', { name: 'Pay' }).waitFor();
    for (const key of ['Tab', 'Tab', 'Enter']) await page.keyboard.press(key);
    await see(page, 'Approved by treasurer.');
    expect(await run.result()).toMatchObject({ outcome: 'paid' });
    expect(await run.receipts()).toMatchObject([{ approval: { verified: true, by: ['treasurer'] } }]);
    await see(page, 'Nothing waits for you');
  });

  it('takes an edit on a phone, and lets a second person sign the same edit', async () => {
    const memo = 'line one\r\nline two ';
    const { run, link } = await ask('payment', { to: 'miller', amount: 500, memo });
    const [first, second] = [await open('treasurer', link, PHONE), await open('controller', link)];
    await press(first, 'Edit');
    expect(await first.getByLabel('To', { exact: true }).count()).toBe(0);
    await first.getByLabel('Amount').fill('4,50');
    await see(first, 'with no commas');
    await first.getByLabel('Amount').fill('4500');
    await press(first, 'Approve with changes');
    await see(first, /The edit was refused, and the request is still open/);
    await first.getByLabel('Amount').fill('450');
    await first.getByLabel('Amount').press('Enter');
    expect(await first.getByRole('table', { name: 'Changes' }).getByRole('cell').allTextContents()).toEqual([
      '500',
      '450',
    ]);
    await expectAccessible(first);
    expect((await run.status()).pending[0].signatures.given).toEqual([]);
    await press(first, 'Approve with changes');
    await see(first, 'You have signed. The request waits for 1 more.');

    await see(second, '1 of 2: treasurer');
    await expectAccessible(second);
    await press(second, 'Approve with the same changes');
    await see(first, 'Approved by treasurer and controller, with changes.');
    await run.result();
    expect(effects.at(-1)).toEqual(['pay', { to: 'miller', amount: 450, memo }]);
  });

  it('takes no click that was aimed at what stood in the place of "Approve"', async () => {
    const { run, link } = await ask('payment', { to: 'tailor', amount: 8 });
    const page = await open('treasurer');
    await see(page, 'to: tailor');
    const decisions = [];
    page.on('request', (request) => request.method() === 'POST' && decisions.push(request.postData()));
    await page.clock.install();
    await page.clock.pauseAt(Date.now() + 60_000);
    await page.goto(`${office.served.url}/${link}`);
    const approve = page.getByRole('button', { name: 'Approve', exact: true });
    await eventually(async () => {
      await page.clock.runFor(10);
      expect(await approve.count()).toBe(1);
    });
    await approve.dispatchEvent('click', { detail: 1 });
    await page.clock.resume();
    await approve.click({ trial: true });
    await approve.dispatchEvent('click', { detail: 2 });
    await press(page, 'Reject');
    await press(page, 'Reject the call');
    await run.result();
    expect(decisions).toEqual([expect.stringContaining('reject')]);
  });

  it('lets an approver empty a text, and does not call a signature late that has counted', async () => {
    const { link } = await ask('payment', { to: 'glazier', amount: 200, memo: 'Rude.' });
    const [first, second] = [await open('treasurer', link), await open('controller', link)];
    await press(first, 'Edit');
    expect(await first.locator(':focus').inputValue()).toBe('200');
    await first.getByLabel('Memo').fill('');
    await press(first, 'Approve with changes');
    await see(second, '1 of 2: treasurer');
    expect(await second.getByRole('cell').allTextContents()).toEqual(['Rude.', '""']);
    await press(second, 'Reject');
    await press(second, 'Reject the call');
    await see(first, 'Rejected by controller.');
    expect(await first.getByText('did not count').count()).toBe(0);
  });

  it('sends no answer on Enter in a field', async () => {
    const { run, link } = await ask('booking');
    const page = await open('treasurer', link);
    const decisions = [];
    page.on('request', (request) => request.method() === 'POST' && decisions.push(request.postDataJSON()));
    await page.getByRole('radio', { name: 'Book' }).check();
    await page.getByLabel('Account').pressSequentially('61\n00');
    await press(page, 'Send the answer');
    await run.result();
    expect(decisions).toMatchObject([{ decision: 'book', data: { account: 6100 } }]);
  });

  it('says so when someone else has decided first', async () => {
    const { run, link } = await ask('payment', { to: 'smith', amount: 7 });
    const [first, late] = [await open('treasurer', link), await open('controller', link)];
    await see(late, 'Pays a supplier.');
    // The second page learns nothing until it has sent its own decision.
    let release;
    const sent = new Promise((resolve) => (release = resolve));
    await late.route('**/requests/*', async (route) => {
      await (route.request().method() === 'POST' ? release() : sent);
      await route.continue();
    });
    await press(first, 'Reject');
    await first.getByLabel('Why do you reject it?').fill('Paid in cash.');
    await press(first, 'Reject the call');
    expect(await run.result()).toMatchObject({ outcome: 'dropped', output: 'Paid in cash.' });
    await press(late, 'Approve');
    for (const text of ['Your decision did not count', 'Rejected by treasurer.', 'Paid in cash.'])
      await see(late, text);
    await expectAccessible(late);
  });

  it('shows hostile and long text as text, with its hidden characters spelt out', async () => {
    const memo = `${HOSTILE_TEXT} ${'x'.repeat(40_000)} the end`;
    const { run, link } = await ask('payment', { to: 'safe\u202Egpj.exe\u200B', amount: 1, memo });
    const page = await open('treasurer', link);
    await see(page, 'the end');
    const text = await page.getByRole('article').innerText();
    expect(text).toContain('safeU+202Egpj.exeU+200B');
    expect(text).toContain(memo);
    expect(await page.locator('#root :is(img, script)').count()).toBe(0);
    await expectAccessible(page);
    await run.cancel();
    await see(page, 'This request was withdrawn');
  });

  it('asks an agent for changes, and then accepts its draft', async () => {
    const { run, link } = await ask('notes', { topic: 'tea' });
    const page = await open('treasurer', link);
    await page.getByLabel('Ask for changes').check();
    await page.getByLabel('Your words').fill('Shorter.');
    await expectAccessible(page);
    await press(page, 'Send the answer');
    await page.getByRole('link', { name: /Draft 2/ }).click();
    await page.getByLabel('Accept the draft').check();
    await press(page, 'Send the answer');
    expect(await run.result()).toMatchObject({ output: 'Draft 2' });

    const reader = await open('auditor', `#/runs/${run.id}?tab=files`);
    const download = reader.waitForEvent('download');
    await press(reader, 'Download');
    expect([
      (await download).suggestedFilename(),
      String(await (await (await download).createReadStream()).toArray()),
    ]).toEqual(['notes.md', 'Draft 2']);
  });

  it('explains an unknown outcome, and takes the result that a person has found', async () => {
    const { run, link } = await ask('abroad');
    const page = await open('treasurer', link);
    await see(page, 'it may now happen twice');
    await page.getByLabel('It happened').check();
    await page.getByLabel('What the call returned').fill('{"transfer": 7}');
    await expectAccessible(page);
    await press(page, 'Send the answer');
    expect(await run.result()).toMatchObject({ output: { transfer: 7 } });
  });

  it('shows the stack of a held error, and tries again', async () => {
    const { run, link } = await ask('rates');
    const page = await open('treasurer', link);
    await page.getByText('Stack trace').click();
    await see(page, /at fetchRates/);
    faults.isRateServiceDown = false;
    await page.getByLabel('Try again').check();
    await press(page, 'Send the answer');
    expect(await run.result()).toMatchObject({ status: 'completed' });
  });

  it('offers nothing that the roles do not allow', async () => {
    const { run, link } = await ask('payment', { to: 'cooper', amount: 2 });
    const auditor = await open('auditor', link);
    await see(auditor, 'You cannot decide this here.');
    await auditor.getByRole('link', { name: 'Run of payment' }).click();
    await auditor.getByRole('tree').waitFor();
    expect(await auditor.getByRole('button', { name: /Approve|Cancel|Fork|Undo/ }).count()).toBe(0);
    await see(await open('intern', link), 'This request was not found');
    await see(await open('treasurer', '#/spend'), 'This page is not open to you');
    await see(await open('guest'), 'Your login has no role here');
    await run.cancel();
  });

  it('keeps a request in view while it is disconnected, and sends no decision later by itself', async () => {
    const { run, link } = await ask('payment', { to: 'mason', amount: 3 });
    const page = await open('treasurer', link);
    await see(page, 'mason');
    await page.context().setOffline(true);
    await see(page, 'Disconnected');
    await press(page, 'Approve');
    await see(page, 'your decision may not have arrived');
    await expectAccessible(page);
    await page.context().setOffline(false);
    await page.getByText('Disconnected').waitFor({ state: 'hidden' });
    expect((await run.status()).pending).toHaveLength(1);
    await press(page, 'Approve');
    expect(await run.result()).toMatchObject({ outcome: 'paid' });
  });
});
