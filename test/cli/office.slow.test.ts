// The commands for uploads, edits, the inbox, undo and tenants, against "evercrew dev" on an embedded server.
import { copyFileSync, mkdirSync, rmSync, truncateSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { afterAll, beforeAll, expect, it, onTestFinished, vi } from 'vitest';
import { createShop, ENTER } from './shop-cli.js';

// Each test runs a dozen commands, one after another.
vi.setConfig({ testTimeout: 300_000 });

const cli = createShop({ TEMPORAL_ADDRESS: undefined });
const inFolder = (name: string) => join(cli.folder, name);
const run = (line: string) => cli.run(...line.split(' '));
const json = async (line: string) => (await cli.json(...line.split(' '))).value;
const waitForRequests = (filter: string, count = 1) =>
  vi.waitFor(async () => {
    const { items } = await json(`inbox ${filter}`);
    expect(items).toHaveLength(count);
    return items;
  }, 60_000);

let dev: ReturnType<typeof cli.start>;
beforeAll(() => {
  copyFileSync(new URL('office.config.ts', import.meta.url), inFolder('evercrew.config.ts'));
  writeFileSync(inFolder('letter.txt'), 'Café');
  return (dev = cli.start('dev')).waitForOutput('Ready.');
});
afterAll(async () => {
  await dev.stop('SIGTERM');
  await cli.remove();
});

it('says what is wrong with a --file', async () => {
  mkdirSync(inFolder('letters'));
  for (const name of ['scan.pdf', 'long.txt']) writeFileSync(inFolder(name), '');
  truncateSync(inFolder('long.txt'), 50 * 1024 * 1024 + 1);
  const mistakes = [
    ['', 'Add --file letter=...'],
    [' --file letter.txt', '--file takes name=path'],
    [' --file letter=none.txt', 'there is no file "none.txt"'],
    [' --file letter=letters', '"letters" is a folder'],
    [' --file letter=long.txt', 'over the limit of 50 MB'],
    [' --file letter=scan.pdf', '"scan.pdf" is application/pdf'],
    [' --file letter=letter.txt --file letter=letter.txt', 'it takes one file'],
    [' --file letter=letter.txt --input letter=x', 'Both --input and --file'],
  ];
  for (const [flags, message] of mistakes)
    expect(await run(`run reading --tenant careless${flags}`)).toMatchObject({
      code: 2,
      stderr: expect.stringContaining(message),
    });
  expect((await json('forget --tenant careless --dry-run')).removed).toMatchObject({ runs: 0, uploads: 0 });
});

it("uploads a file, adds up its tenant's usage, and forgets that tenant alone", async () => {
  expect((await json('run reading --file letter=letter.txt --tenant leaving')).output.raw).toBe('Café');
  const prompted = cli.startInTerminal(['run', 'reading', '--tenant', 'staying']);
  await prompted.answer('Path of the file', `letter.txt${ENTER}`);
  expect(await prompted.ended).toMatchObject({ code: 0, stdout: expect.stringContaining('Café') });

  const listTenants = async () => (await json('usage --since 1d --by tenant')).groups.map(({ tenant }) => tenant);
  expect((await run('usage --by customer')).stderr).toContain('--by takes "tenant"');
  expect((await run('forget --tenant leaving --dry-run')).stdout).toContain(
    'Would remove 1 run, 0 business keys, 1 up',
  );
  expect(await listTenants()).toEqual(['leaving', 'staying']);
  expect((await json('forget --tenant leaving')).removed).toMatchObject({ runs: 1, uploads: 1 });
  expect(await listTenants()).toEqual(['staying']);
});

it('pages through the inbox and the list of runs', async () => {
  for (const id of ['first', 'second']) await run(`run payment --id ${id} --tenant paged --detach`);
  const all = await waitForRequests('--tenant paged --kind approval', 2);
  const { items, next } = await json('inbox --tenant paged --limit 1');
  expect([...items, ...(await json(`inbox --tenant paged --cursor ${next}`)).items]).toEqual(all);

  const page = await cli.json('list', '--tenant', 'paged', '--limit', '1');
  const rest = await json(`list --tenant paged --cursor ${/--cursor (\S+)/.exec(page.stderr)?.[1]}`);
  expect([...page.value, ...rest].map(({ id }) => id)).toEqual(['second', 'first']);
  expect((await run('forget --tenant paged')).stderr).toContain('The tenant has open runs');
});

it('edits a call, retries a held step, sends files, and undoes the ended run', async () => {
  writeFileSync(inFolder('ledger.broken'), '');
  await run('run payment --id edited --tenant acme --detach');
  await waitForRequests('--tenant acme');
  expect((await run('approve edited --set to=other')).stderr).toContain('"to" cannot be changed');
  expect((await run('approve edited --set amount=lots')).stderr).toContain('expected number');
  expect((await run('approve edited --set amount=850 --by clerk')).code).toBe(0);

  await waitForRequests('--tenant acme --kind error');
  expect((await run('undo edited')).stderr).toContain('evercrew cancel edited --undo');
  rmSync(inFolder('ledger.broken'));
  await run('answer edited retry');
  await run('send edited scans {"note":"Signed."} --file pages=letter.txt');
  expect((await json('result edited')).output).toEqual(['Signed.', 'letter.txt']);

  expect((await json('undo edited')).undo).toMatchObject({ undone: [{ tool: 'pay' }], remaining: [] });
  expect((await run('receipts edited')).stdout).toMatch(
    /undone.*approved by clerk \(unverified\); amount edited from 900 to 850/,
  );
});

it("gives a file to a tenant's run that no worker has begun", async () => {
  const idle = createShop({ TEMPORAL_ADDRESS: undefined });
  onTestFinished(() => idle.remove());
  for (const name of ['evercrew.config.ts', 'letter.txt']) copyFileSync(inFolder(name), join(idle.folder, name));
  for (const line of [
    'run reading --file letter=letter.txt',
    'run payment --id early --tenant acme --detach',
    'send early scans {"note":"Early."} --file pages=letter.txt',
  ])
    expect(await idle.run(...line.split(' '))).toMatchObject({ code: 0 });
  await vi.waitFor(async () => expect(await idle.run('approve', 'early')).toMatchObject({ code: 0 }), 120_000);
  expect((await idle.json('result', 'early')).value.output).toEqual(['Early.', 'letter.txt']);
});

it('shows the failed undo that holds up a cancel, and reports the effect that stands', async () => {
  writeFileSync(inFolder('bank.broken'), '');
  await run('run payment --id stuck --tenant globex --detach');
  await waitForRequests('--tenant globex');
  await run('approve stuck');
  await vi.waitFor(async () => expect((await json('status stuck')).stage).toEqual(['scans']), 60_000);
  expect((await run('cancel stuck --undo')).stdout).toMatch(/The bank is down[^]*evercrew answer stuck retry/);
  await run('answer stuck fail');
  expect((await run('result stuck')).stderr).toContain('Not undone: pay (payment/pay), because its undo failed');
});

it('tells a second signer how to agree with an edit, in the invoices example', async () => {
  const example = fileURLToPath(new URL('../../examples/invoices', import.meta.url));
  const folder = inFolder('invoices');
  const invoices = createShop(
    { TEMPORAL_ADDRESS: undefined, MODEL: '', INVOICES_FOLDER: folder, EVERCREW_HOME: folder },
    ['--project', example],
  );
  onTestFinished(() => invoices.remove());
  const decide = (line: string, name: string) =>
    invoices.run(...line.split(' '), '--key', join(folder, 'keys', `${name}.key`));

  const running = invoices.start('run', '--tenant', 'acme', '--file', `pdf=${example}/invoice.pdf`, '--id', 'inv');
  await running.waitForOutput('Feedback needed');
  expect((await decide('answer inv correct --data {"account":6999}', 'bookkeeper')).stderr).toContain('does not fit');
  await decide('answer inv correct --data {"account":"6999"}', 'bookkeeper');
  await running.waitForOutput('Approval needed');
  await decide('approve inv --set amount=12000', 'treasurer');
  expect((await invoices.run('status', 'inv')).stdout).toContain('evercrew approve inv --set amount=12000 --request');
  expect((await decide('approve inv', 'controller')).stdout).toContain('The signers chose different values');
  await decide('approve inv --set amount=12000', 'controller');
  expect(await running.ended).toMatchObject({ code: 0, stderr: expect.stringContaining('Undone: pay') });
});
