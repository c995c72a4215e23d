import assert from 'node:assert/strict';
import { test } from 'node:test';
import { testEnvironment } from 'evercrew/testing';

// The test never pays a model, whatever the shell has set.
delete process.env.MODEL;
const { default: project } = await import('../evercrew.config.js');
const { briefing } = await import('../src/crew.js');
const { offlineModel } = await import('../src/model.js');

await test('the writer is given the topic and the research', async (context) => {
  const { client, close } = await testEnvironment(project);
  context.after(close);

  const { status, error } = await client.kickoff(briefing, { topic: 'comets' });

  assert.equal(status, 'completed', error?.message);
  const prompt = offlineModel.requests.at(-1)?.prompt ?? '';
  assert.match(prompt, /Write a briefing on comets/);
  assert.match(prompt, /List the main facts about comets/);
});
