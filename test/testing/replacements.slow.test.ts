import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { agent, crew, flow, mcp, task, tool } from 'evercrew';
import { scriptedModel } from 'evercrew/testing';
import { describe, expect, it, vi } from 'vitest';
import { z } from 'zod';
import { createActionFlow, createCallingAgent, parseReport, scriptCalls } from '../mcp/support.js';
import { newPlace } from '../support/harness.js';
import { open } from './support.js';

const createEmbedder = () => ({
  provider: 'test',
  modelId: 'embedder',
  doEmbed: vi.fn(async ({ values }) => ({ embeddings: values.map(({ length }) => [1, length]) })),
});
const person = { goal: 'Work.', backstory: 'None.' };

describe('llm', () => {
  it('stands in for every model of a project, and leaves out its embedder', async () => {
    const real = scriptedModel([]);
    const chooseReal = vi.fn(() => real);
    const embedder = createEmbedder();
    const writer = agent({ ...person, role: 'Writer', llm: chooseReal, fallbackLlm: real, memory: { extract: real } });
    const write = task({ description: 'Write.', expectedOutput: 'Text.', agent: writer, guardrails: ['Be kind.'] });
    const managed = crew({
      name: 'managed',
      process: 'hierarchical',
      managerLlm: real,
      planning: true,
      planningLlm: real,
      tasks: [write],
      budget: { cost: 1 },
    });
    const review = flow({ name: 'review', labels: ['good', 'bad'] })
      .humanFeedback('ask', { message: 'Good?', emit: ['good', 'bad'], llm: real })
      .end('liked', { on: 'good' })
      .end('disliked', { on: 'bad' });
    const roles = new Set<string>();
    const llm = scriptedModel(({ system, prompt, turn }) => {
      const role = /Planner|Crew Manager|Guardrail|Scorer|Classifier|Writer/.exec(system)?.[0] ?? 'Extractor';
      roles.add(role);
      if (role === 'Crew Manager' && turn === 0)
        return { toolCalls: [{ name: 'delegate_work_to_coworker', args: { task: prompt, coworker: 'Writer' } }] };
      return { json: { plans: [], valid: true, score: 9, label: 'good', facts: [{ text: 'Write kindly.' }] } };
    });
    const { client } = await open({ crews: [managed], flows: [review], embedder }, { llm });

    for (const options of [{ score: { llm: 'nowhere/scorer' } }, { model: 'nowhere/model' }])
      expect(await client.kickoff(managed, {}, options)).toMatchObject({ status: 'completed' });
    const run = await client.start(review);
    await run.answer(await run.nextRequest(), 'I like it');
    expect((await run.result()).outcome).toBe('liked');

    expect([...roles].sort().join()).toBe('Classifier,Crew Manager,Extractor,Guardrail,Planner,Scorer,Writer');
    expect([real.requests, chooseReal.mock.calls, embedder.doEmbed.mock.calls]).toEqual([[], [], []]);
  });

  it("does not fall back to a real model when it fails, and uses the test's embedder", async () => {
    const [real, realEmbedder, embedder] = [scriptedModel(['real']), createEmbedder(), createEmbedder()];
    const options = { llm: real, fallbackLlm: real, retryFor: '1ms', memory: true, embedder: realEmbedder };
    const solo = agent({ ...person, name: 'solo', role: 'Solo', ...options });
    const { client } = await open({ agents: [solo] }, { llm: scriptedModel(['The sea is wet.']), embedder });

    expect((await client.kickoff(solo, { prompt: 'The sea?' })).output).toBe('The sea is wet.');
    expect((await client.kickoff(solo, { prompt: 'The sea?' })).error?.message).toContain('The script ran out');
    expect(embedder.doEmbed).toHaveBeenCalled();
    expect([real.requests, realEmbedder.doEmbed.mock.calls]).toEqual([[], []]);
  });
});

describe('tools', () => {
  const createPay = (options = {}) => {
    const real = { run: vi.fn(() => 'real'), undo: vi.fn(), reconcile: vi.fn(() => ({ happened: true })) };
    const input = z.object({ amount: z.number(), currency: z.string().default('EUR') });
    const countRealCalls = () => Object.values(real).flatMap(({ mock }) => mock.calls).length;
    return { countRealCalls, pay: tool({ name: 'pay', description: 'Pays.', input, ...real, ...options }) };
  };

  it('keeps the schema, the approval and the receipt, and changes no other environment', async () => {
    const { pay, countRealCalls } = createPay({ approval: true });
    const definitions = { agents: [createCallingAgent('clerk', { tools: [pay] })] };
    const fake = vi.fn(() => 'fake');
    const [faked, plain] = [await open(definitions, { tools: { pay: fake } }), await open(definitions)];

    const run = await faked.client.start('clerk', scriptCalls(['pay', { amount: 'x' }], ['pay', { amount: 5 }]));
    const request = await run.nextRequest();
    expect(fake).not.toHaveBeenCalled();
    await run.approve(request);
    expect(parseReport(await run.result()).results).toEqual([expect.stringContaining('not valid'), 'fake']);
    expect(fake.mock.calls).toEqual([[{ amount: 5, currency: 'EUR' }, expect.anything()]]);
    expect(await run.receipts()).toMatchObject([{ tool: 'pay', effect: 'once', state: 'done' }]);
    expect((await (await run.undo()).result()).undo?.undone).toHaveLength(1);
    expect(countRealCalls()).toBe(0);

    const other = await plain.client.start('clerk', scriptCalls(['pay', { amount: 5 }]));
    await other.approve(await other.nextRequest());
    expect(parseReport(await other.result()).results).toEqual(['real']);
  });

  it('runs a tool of another task queue, and its undo, on the worker of the test', async () => {
    const { pay, countRealCalls } = createPay({ taskQueue: 'payments' });
    const undo = vi.fn();
    const { client } = await open(
      { flows: [createActionFlow('shop', pay)] },
      { tools: { pay: { run: () => 'fake', undo } } },
    );
    const run = await client.start('shop', { amount: 5 });
    expect((await run.result()).output).toBe('fake');
    await (await run.undo()).result();
    expect(undo.mock.calls).toEqual([[{ amount: 5, currency: 'EUR' }, 'fake', expect.anything()]]);
    expect(countRealCalls()).toBe(0);
  });

  it('asks a person, and not the real reconcile, about a replaced call that was cut off', async () => {
    const { pay, countRealCalls } = createPay();
    const env = await open({ flows: [createActionFlow('shop', pay)] }, { tools: { pay: () => 'fake' } });
    void env.crashWorkerAt('pay');
    const run = await env.client.start('shop', { amount: 5 });
    expect(await run.nextRequest()).toMatchObject({ message: expect.stringContaining('has given it no reconcile') });
    expect(countRealCalls()).toBe(0);
  });

  it("replaces an MCP server's tools, and checks their names against its list", async () => {
    const log = join((await newPlace()).folder, 'heard');
    const args = [fileURLToPath(new URL('../mcp/shop-server.mjs', import.meta.url)), log];
    const shop = mcp({ name: 'shop', command: process.execPath, args });
    const absent = mcp({ name: 'absent', command: join(log, 'nothing') });
    const definitions = {
      agents: [createCallingAgent('buyer', { mcps: [shop] })],
      flows: [createActionFlow('direct', absent.tool('order'))],
    };
    await expect(open(definitions, { tools: { shop__ordr: () => '' } })).rejects.toThrow(/"shop__ordr".*"shop__order"/);

    const { client } = await open(definitions, { tools: { shop__order: () => 'fake', absent__order: () => 'none' } });
    const calls = scriptCalls(['shop__order', { count: 'x' }], ['shop__order', { count: 1 }]);
    const run = await client.start('buyer', calls);
    expect(parseReport(await run.result()).results).toEqual([expect.stringContaining('not valid'), 'fake']);
    expect((await client.kickoff('direct', {})).output).toBe('none');
    expect(existsSync(log) && readFileSync(log, 'utf8')).not.toContain('order');
  });
});
