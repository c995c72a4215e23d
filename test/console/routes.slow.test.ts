// The routes that the console reads, on real runs.

import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { createCaller, eventually } from '../http/bank.js';
import { listen } from '../http/listen.js';
import { as, type Served } from '../http/served.js';
import { effects } from './office.js';
import { buildTree, outline } from './outline.js';
import { PEOPLE, serveOffice } from './served-office.js';

const announcements = [];
const deliveries = [];
let served: Served;
let receiver, operator;

beforeAll(async () => {
  receiver = await listen(async (request) => Response.json(deliveries.push(await request.json())));
  served = await serveOffice({
    http: { consoleUrl: 'https://app.example.com/evercrew' },
    onRequest: (announcement) => announcements.push(announcement),
    webhooks: [{ url: receiver.url, secret: `whsec_${btoa('a'.repeat(32))}` }],
  });
  operator = await createCaller(served, PEOPLE.operator);
});
afterAll(async () => {
  await served.close();
  receiver.close();
});

async function readTree(id: string) {
  const events = [];
  for await (const event of (await served.client.get(id)).events({ follow: false })) events.push(event);
  const { root } = buildTree(events);
  const flatten = (node) => [node, ...node.children.flatMap(flatten)];
  const findAll = (kind, name) => flatten(root).filter((node) => node.kind === kind && node.name === name);
  const readSpans = (kind, name) =>
    Promise.all(
      findAll(kind, name).map(
        async ({ span }) => (await operator.get('/v1/runs/{id}/spans/{span}', { path: { id, span } })).body,
      ),
    );
  return { root, readSpans };
}

describe('the story of a run', () => {
  let id, result, tree;
  beforeAll(async () => {
    id = await operator.start('research', { stream: true });
    result = await operator.result(id);
    tree = await readTree(id);
  });

  it('is a tree whose totals are those of the run', () => {
    const item = [
      '      lead',
      '        Lead',
      '          Turn 1',
      '            Writer',
      '              Turn 1',
      '          Turn 2',
    ];
    const lines = outline(tree.root);
    expect(lines.splice(8, 2).toSorted((a, b) => a.length - b.length)).toEqual([
      '        price',
      '        price (failed)',
    ]);
    expect(lines).toEqual(
      [
        ['research -> done', '  count', '  judge -> again', '  count', '  judge -> enough'],
        ['  ask', '    Clerk', '      Turn 1', '      Turn 2'],
        ['  each', '    Item 0', ...item, '    Item 1', ...item],
        ['  calls', '    Call 0', '      price', '  done'],
      ].flat(),
    );
    expect(tree.root).toMatchObject({ inputTokens: result.usage.inputTokens, cost: expect.closeTo(result.cost) });
  });

  it('has the state after each visit of a step', async () => {
    expect(await tree.readSpans('step', 'count')).toMatchObject([
      { state: { rounds: 1 }, written: ['rounds'], result: 1 },
      { state: { rounds: 2 }, result: 2 },
    ]);
    expect(await tree.readSpans('step', 'ask')).toMatchObject([
      { state: { rounds: 2, note: expect.stringContaining('Done') }, written: ['note'] },
    ]);
    expect(await tree.readSpans('step', 'calls')).toMatchObject([{ result: 'tea costs 3', taint: ['tool price'] }]);
  });

  it("has each call's own arguments, result, taint and stack", async () => {
    const calls = (await tree.readSpans('tool', 'price'))
      .slice(0, 2)
      .toSorted((a, b) => a.args.item.localeCompare(b.args.item));
    expect(calls).toMatchObject([
      { args: { item: 'jam' }, error: { message: 'No jam today.', stack: expect.stringContaining('office.ts') } },
      { args: { item: 'tea' }, argsTaint: [], result: 'tea costs 3', taint: ['tool price'] },
    ]);
  });

  it("has each turn's prompt and reply", async () => {
    const [[first], [second]] = [await tree.readSpans('turn', 'Turn 1'), await tree.readSpans('turn', 'Turn 2')];
    expect(first).toMatchObject({
      earlier: [],
      isCut: false,
      prompt: [{ role: 'system' }, { role: 'user' }],
      reply: [{ name: 'price' }, { name: 'price' }],
    });
    expect(second).toMatchObject({
      earlier: [...first.prompt, ...first.reply],
      prompt: [{ role: 'tool' }, { role: 'tool' }],
      reply: [{ role: 'assistant' }],
    });
    expect(await tree.readSpans('agent', 'Clerk')).toMatchObject([{ prompt: first.prompt, reply: [] }]);
  });

  it('has its graph, with the path taken', async () => {
    const { cards } = (await operator.get('/v1/runs/{id}/graph', { path: { id } })).body;
    expect(cards.map(({ name, badge }) => [name, badge?.visits])).toEqual(
      expect.arrayContaining([
        ['count', 2],
        ['done', 1],
        ['unused', undefined],
      ]),
    );
  });

  it('has its parts, which resume from a cursor', async () => {
    const read = async (headers = {}) => {
      const response = await fetch(`${served.url}/v1/runs/${id}/stream`, {
        headers: { ...as(PEOPLE.operator), ...headers },
      });
      return [...(await response.text()).matchAll(/^id: .*\ndata: (.*)$/gm)].map(([, data]) => JSON.parse(data));
    };
    const parts = await read();
    expect(parts.at(-1)).toMatchObject({ type: 'run-end' });
    expect(await read({ 'last-event-id': parts[1].cursor })).toEqual(parts.slice(2));
  });

  it("does not give a span under another run's id", async () => {
    const other = await operator.start('research');
    await operator.result(other);
    const path = { id: other, span: tree.root.children[0].span };
    expect(await operator.get('/v1/runs/{id}/spans/{span}', { path })).toMatchObject({
      status: 404,
      code: 'unknown_span',
    });
  });

  it('is listed by its time', async () => {
    const list = async (query) =>
      (await operator.get('/v1/runs', { query: { name: 'research', ...query } })).body.items.map((run) => run.id);
    await eventually(async () => expect(await list({ since: '1h', until: '9999-01-01' })).toContain(id));
    expect([await list({ until: '1h' }), await list({ since: '2999-01-01' })]).toEqual([[], []]);
    expect(await operator.get('/v1/runs', { query: { since: "' OR 1" } })).toMatchObject({ status: 400 });
  });
});

it('keeps apart two conversations that one coworker holds at once', async () => {
  const run = await served.client.start('team', { topic: 'two things' });
  await run.result();
  const { root, readSpans } = await readTree(run.id);
  const coworker = ['        Writer', '          Turn 1'];
  expect(outline(root).slice(3)).toEqual(['      Turn 1', ...coworker, ...coworker, '      Turn 2']);
  const prompts = (spans) => spans.map(({ prompt }) => prompt);
  expect(prompts(await readSpans('turn', 'Turn 1')).slice(1)).toEqual(prompts(await readSpans('agent', 'Writer')));
});

describe('a request', () => {
  const start = async (amount: number) => {
    const run = await served.client.start(
      'payment',
      { to: 'shop', amount },
      { tenant: 'acme', id: `pay ${amount}/${crypto.randomUUID()}` },
    );
    const request = await run.nextRequest();
    const read = async (person, id = run.id) =>
      (await createCaller(served, person)).get('/v1/runs/{id}/requests/{request}', {
        path: { id, request: request.id },
      });
    await eventually(async () => expect(await read(PEOPLE.operator)).toMatchObject({ status: 200 }));
    return { run, request, read };
  };

  it('is shown, with what led to it, to those whose inbox lists it and to those who read its run', async () => {
    const { request, read } = await start(1);
    const preceding = [{ type: 'run.started' }, { type: 'step.finished', name: 'check' }];
    const { body } = await read(PEOPLE.treasurer);
    expect(body).toMatchObject({ digest: request.digest, args: { amount: 1 }, tenant: 'acme', preceding });
    expect(Object.keys(body)).toEqual(expect.not.arrayContaining(['closed', 'objection']));
    expect((await read(PEOPLE.auditor)).body.objection).toContain('decide');
    expect(await read(PEOPLE.intern)).toMatchObject({ status: 404 });
    expect(await read(PEOPLE.treasurer, (await start(2)).run.id)).toMatchObject({ status: 404 });
  });

  it('has a link, which onRequest and webhooks carry', async () => {
    const { run, request } = await start(3);
    const url = `https://app.example.com/evercrew#/runs/${encodeURIComponent(run.id)}/requests/${request.id}`;
    await eventually(() => expect(announcements).toContainEqual(expect.objectContaining({ runId: run.id, url })));
    await eventually(() => expect(deliveries).toContainEqual(expect.objectContaining({ type: 'request.opened', url })));
  });

  it('says who closed it and how, and its effect can be previewed for a fork and undone', async () => {
    const { run, request, read } = await start(4);
    const path = { id: run.id };
    expect(await operator.post('/v1/runs/{id}/undo', { path })).toMatchObject({ status: 409, code: 'run_open' });
    await (await createCaller(served, PEOPLE.treasurer)).decide(run.id, request, 'approve', {
      args: { amount: 3 },
      comment: 'Less.',
    });
    await run.result();
    expect((await read(PEOPLE.controller)).body.closed).toMatchObject({
      decision: 'approve',
      by: ['treasurer'],
      comment: 'Less.',
      args: { amount: 3 },
    });
    expect(await (await readTree(run.id)).readSpans('tool', 'pay')).toMatchObject([
      { args: { amount: 3 }, receipt: { proposedArgs: { amount: 4 } } },
    ]);
    expect((await operator.get('/v1/runs/{id}/input', { path })).body).toEqual({ input: { to: 'shop', amount: 4 } });
    const preview = await operator.get('/v1/runs/{id}/fork', { path, query: { from: 'check' } });
    expect(preview.body).toMatchObject({ from: ['check'], repeats: [{ tool: 'pay' }] });

    const { id } = (await operator.post('/v1/runs/{id}/undo', { path })).body;
    expect(await operator.result(id)).toMatchObject({ undo: { undone: [{ tool: 'pay' }] } });
    expect(effects.at(-1)).toMatchObject(['refund', { amount: 3 }]);
    expect(outline((await readTree(id)).root)).toEqual(['payment -> undone', '  Undo', '    pay.undo']);
  });

  it('is closed when its run has been terminated', async () => {
    const { run, read } = await start(5);
    await served.client.context.temporal.workflow.getHandle(run.id).terminate();
    expect((await read(PEOPLE.treasurer)).body.closed).toEqual({ at: expect.any(String), by: [] });
  });
});
