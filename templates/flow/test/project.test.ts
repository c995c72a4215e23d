import assert from 'node:assert/strict';
import { after, test } from 'node:test';
import { testEnvironment } from 'evercrew/testing';

// The tests never pay a model, whatever the shell has set.
delete process.env.MODEL;
const { default: project } = await import('../evercrew.config.js');
const { report } = await import('../src/flow.js');

const { client, close } = await testEnvironment(project);
after(close);

await test('with no address, the briefing is shown', async () => {
  const { outcome, output, error } = await client.kickoff(report, { topic: 'comets' });

  assert.equal(outcome, 'shown', error?.message);
  assert.match(String(output), /Write a briefing on comets/);
});

await test('a mail that is rejected is not sent', async () => {
  const run = await client.start(report, { topic: 'comets', to: 'ada@example.com' });

  const request = await run.nextRequest();
  assert.equal(request.tool, 'send_mail');
  await run.reject(request);

  assert.equal((await run.result()).outcome, 'unsent');
  assert.deepEqual(await run.receipts(), []);
});
