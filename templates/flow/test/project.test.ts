import assert from 'node:assert/strict';
import { test } from 'node:test';
import { testEnvironment } from 'evercrew/testing';

// The tests never pay a model, whatever the shell has set.
delete process.env.MODEL;
const { default: project } = await import('../evercrew.config.js');
const { report } = await import('../src/flow.js');

await test('with no address, the briefing is shown', async (context) => {
  const { client, close } = await testEnvironment(project);
  context.after(close);

  const { outcome, output, error } = await client.kickoff(report, { topic: 'comets' });

  assert.equal(outcome, 'shown', error?.message);
  assert.match(String(output), /Write a briefing on comets/);
});

await test('a mail that is rejected is not sent', async (context) => {
  const { client, close } = await testEnvironment(project);
  context.after(close);

  const run = await client.start(report, { topic: 'comets', to: 'ada@example.com' });
  const request = await run.nextRequest();
  assert.equal(request.tool, 'send_mail');
  await run.reject(request);

  assert.equal((await run.result()).outcome, 'unsent');
  assert.deepEqual(await run.receipts(), []);
});
