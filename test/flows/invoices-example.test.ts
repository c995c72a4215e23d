import { readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, expect, it, vi } from 'vitest';
import invoices from '../../examples/invoices/evercrew.config.js';
import { invoice } from '../../examples/invoices/flow.js';
import { useSharedWorker } from './shared-worker.js';

const folder = await vi.hoisted(async () => {
  const [{ mkdtempSync }, { tmpdir }] = await Promise.all([import('node:fs'), import('node:os')]);
  const created = mkdtempSync(`${tmpdir()}/evercrew-invoices-`);
  vi.stubEnv('MODEL', '').stubEnv('INVOICES_FOLDER', created);
  return created;
});
afterAll(() => rmSync(folder, { recursive: true }));

const { kind: _kind, catalogue: _catalogue, ...options } = invoices;
const worker = useSharedWorker(options);
worker.add(invoice);
const signedBy = (name: string) => ({ approverKey: readFileSync(join(folder, 'keys', `${name}.key`), 'utf8') });

async function payInvoice(account: string) {
  const bytes = readFileSync(new URL('../../examples/invoices/invoice.pdf', import.meta.url));
  const pdf = await worker.client.upload(bytes, { name: 'invoice.pdf', tenant: 'acme' });
  const run = await worker.client.start(invoice, { pdf }, { tenant: 'acme' });
  await run.answer(await run.nextRequest(), 'correct', { data: { account }, ...signedBy('bookkeeper') });
  const request = await run.nextRequest();
  expect(request).toMatchObject({ args: { number: 'INV-1042', amount: 12_400 }, signatures: { needed: 2 } });
  for (const name of ['treasurer', 'controller'])
    await run.approve(request, { args: { amount: 12_000 }, ...signedBy(name) });
  return run.result();
}

it('refunds the edited payment of an invoice that the ledger refuses, and can then pay that invoice again', async () => {
  expect(await payInvoice('6999')).toMatchObject({
    outcome: 'reversed',
    output: { step: 'post', code: 'unknown_account' },
    undo: { undone: [{ tool: 'pay' }], remaining: [] },
  });
  expect((await payInvoice('6100')).outcome).toBe('paid');
  const lines = readFileSync(join(folder, 'books', 'acme.jsonl'), 'utf8')
    .trim()
    .split('\n');
  expect(lines.map((line) => JSON.parse(line))).toMatchObject(
    ['pay', 'refund', 'pay', 'post'].map((action) => ({ action, amount: 12_000 })),
  );
});
