import { randomUUID } from 'node:crypto';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, inject, it } from 'vitest';
import { createShop } from '../cli/shop-cli.js';
import { modelServer } from '../support/model-server.js';

const suffix = randomUUID();
const [order, notes] = [`order-${suffix}`, `notes-${suffix}`];
const onSharedServer = [{ TEMPORAL_ADDRESS: inject('temporalAddress') }, ['--task-queue', suffix]] as const;
const cli = createShop(...onSharedServer);
/** It has no store, as on a developer's machine, so a worker reads for it. */
const laptop = createShop(...onSharedServer);
const config = join(laptop.folder, 'evercrew.config.ts');
const original = readFileSync(config, 'utf8');

beforeAll(async () => {
  await cli.start('worker').waitForOutput('Ready.');
  const running = cli.start('run', 'order', '--input', 'item=a \u202Echair', '--id', order);
  await running.waitForOutput(`evercrew approve ${order}`);
  await Promise.all([cli.run('approve', order), cli.run('run', 'notes', '--input', 'topic=tides', '--id', notes)]);
  await running.ended;
  for (const [id, name] of [
    [order, 'order'],
    [notes, 'notes'],
  ])
    expect(await laptop.run('record', id, '--out', `recordings/${name}.json`)).toMatchObject({ code: 0 });
});
afterAll(() => Promise.all([cli.remove(), laptop.remove()]));

describe('record and rehearse', () => {
  it('writes a readable file in which no character is hidden', () => {
    expect(readFileSync(join(laptop.folder, 'recordings/order.json'), 'utf8')).toContain(
      '\n    "item": "a \\u202echair"',
    );
  });

  it('exits with 0 when every recording of a folder comes out the same, and ships nothing', async () => {
    const { code, value } = await laptop.json('rehearse', 'recordings', '--offline');
    expect(value).toMatchObject({ isSame: true, rehearsals: [{ name: 'notes' }, { name: 'order' }] });
    expect([code, laptop.shipped(order), cli.shipped(order).length]).toEqual([0, [], 1]);
  });

  it('exits with 1 and prints a diff when an effect differs', async () => {
    writeFileSync(config, original.replace('input.count + state.extra', 'input.count + 1'));
    const { code, stdout } = await laptop.run('rehearse', 'recordings/order.json');
    writeFileSync(config, original);
    expect([code, laptop.shipped(order)]).toEqual([1, []]);
    expect(stdout).toMatch(/different\n[^]*1 changed\n +~ ship at order\/ship\n[^]*- +"count": 1\n +\+ +"count": 2/);
    expect(stdout).not.toContain('\u202E');
  });

  it("needs no provider's key for the replies that it reuses, and calls --model for the others", async () => {
    const server = await modelServer(() => 'Other notes.');
    const asOpenAi = readFileSync(join(laptop.folder, 'recordings/notes.json'), 'utf8').replace(
      /scripted\/model/g,
      'openai/gpt-4o-mini',
    );
    writeFileSync(join(laptop.folder, 'hosted.json'), asOpenAi);
    const reused = await laptop.run('rehearse', 'hosted.json', '--offline', '--model', 'openai/gpt-4o-mini');
    expect(reused).toMatchObject({ code: 0, stdout: expect.stringContaining('2 reused, 0 paid') });

    writeFileSync(join(laptop.folder, '.env'), `OPENAI_BASE_URL=${server.url}\n`, { flag: 'a' });
    const paid = await laptop.run('rehearse', 'hosted.json', '--model', 'openai/other').finally(server.close);
    expect(paid.code).toBe(1);
    expect(paid.stdout).toMatch(/- Notes on tides\n +\+ Other notes\.[^]*0 reused, 2 paid/);
  });

  it('exits with 2 for a field that cannot be redacted, and for a file that is no recording', async () => {
    const recorded = await laptop.json('record', order, '--out', 'x.json', '--redact', 'emial');
    expect(recorded).toMatchObject({ code: 2, value: { error: { code: 'unknown_field' } } });
    const rehearsed = await laptop.json('rehearse', 'evercrew.config.ts');
    expect(rehearsed).toMatchObject({ code: 2, value: { error: { code: 'bad_recording' } } });
  });
});
