import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { agent, crew, file, flow, project, task, tool } from 'evercrew';
import { type Recording, rehearse, scriptedModel } from 'evercrew/testing';
import { beforeAll, describe, expect, inject, it, vi } from 'vitest';
import { z } from 'zod';
import { createShop, INPUT, type Play, playToTheEnd, recordRun, type ShopChanges } from './support.js';

const recordShop = (play: Play, input = INPUT, redact?: string[]) =>
  recordRun(createShop().shop, ['complaint', input], play, redact);

async function rehearseShop(recording: Recording, changes: ShopChanges = {}, options = {}) {
  const { shop, made } = createShop(changes);
  const report = await rehearse(shop, recording, options);
  // A step with `uses` runs again after each call that it had to wait for.
  return { ...report, made: made.filter((name, index) => name !== 'plain step' || made.indexOf(name) === index) };
}

describe('a run of 30 days with every kind of call', () => {
  let recording: Recording;
  beforeAll(async () => {
    recording = await recordShop(playToTheEnd);
  });

  it('is recorded with its input, replies, results, decisions, messages and outcome', () => {
    expect(recording).toMatchObject({
      recording: 1,
      name: 'complaint',
      input: INPUT,
      outcome: 'closed',
      output: 'ticket-9',
      calls: [
        { tool: 'ticket', isStep: true, writes: { ticket: 'ticket-9' } },
        { tool: 'look_up', effect: 'read', result: { order: 'A7', amount: 40 } },
        { tool: 'refund', effect: 'once', args: { order: 'A7', amount: 40 } },
        { tool: 'mail', effect: 'idempotent', result: 'sent' },
      ],
      requests: [{ answer: { decision: 'approve' } }, { answer: { decision: 'send' } }],
      messages: [{ name: 'rating', data: 4 }],
      modelCalls: [
        { agent: 'Clerk' },
        { after: 0, reply: [{ text: 'It is worth 40.' }] },
        { source: 'complaint/reply' },
      ],
    });
  });

  it('comes out the same on the same code, which runs only its plain steps', async () => {
    const report = await rehearseShop(recording, {}, { offline: true });
    expect(report).toMatchObject({ isSame: true, made: ['plain step'], modelCalls: { reused: 3, paid: 0 } });
    expect(report.effects.unchanged.map(({ tool }) => tool)).toEqual(['ticket', 'refund', 'mail']);
    expect(report.cost).toEqual({ recorded: recording.cost, rehearsed: expect.closeTo(recording.cost), paid: 0 });
  });

  it('pays from the first changed request on', async () => {
    const report = await rehearseShop(recording, { replyPrompt: 'Be brief.' });
    expect(report.made).toEqual(['model', 'plain step']);
    expect(report.modelCalls).toEqual({
      reused: 2,
      paid: 1,
      firstChange: 'Clerk at complaint/reply: the messages have changed',
    });
    expect(report.cost.paid).toBeGreaterThan(0);
  });

  it('stops at a changed request when it is offline', async () => {
    const report = await rehearseShop(recording, { replyPrompt: 'Be brief.' }, { offline: true });
    expect(report).toMatchObject({ isSame: false, stopped: { code: 'new_model_call' }, made: [] });
  });

  it('asks another model everything, and still answers its tool calls from the recording', async () => {
    const model = scriptedModel(({ prompt, turn }) =>
      prompt.startsWith('Assess') && turn === 0 ? { toolCalls: [{ name: 'look_up', args: { order: 'A7' } }] } : 'Yes.',
    );
    const report = await rehearseShop(recording, {}, { model });
    expect(report).toMatchObject({ isSame: true, made: ['plain step'], modelCalls: { reused: 0, paid: 3 } });
    expect(model.requests[1]?.toolResults[0]?.text).toContain('"amount":40');
  });

  it('reports an effect with other arguments, and does not give it the recorded approval', async () => {
    const report = await rehearseShop(recording, { fee: 5 });
    expect(report).toMatchObject({
      isSame: false,
      made: ['plain step'],
      effects: { changed: [{ tool: 'refund', args: { amount: 35 }, recordedArgs: { amount: 40 } }] },
      requests: { added: [{ args: { amount: 35 } }], dropped: [{ args: { amount: 40 } }] },
    });
  });

  it('reports added and dropped effects', async () => {
    const more = await rehearseShop(recording, { sendsSurvey: true });
    expect(more).toMatchObject({ isSame: false, made: ['plain step'] });
    expect(more.effects).toMatchObject({ added: [{ args: { text: 'How did we do?' } }], changed: [], dropped: [] });
    const fewer = await rehearseShop(recording, { skipsMail: true });
    expect(fewer).toMatchObject({ isSame: false, effects: { added: [], dropped: [{ tool: 'mail' }] } });
  });

  it.each([{ fee: 5 }, { sendsSurvey: true }])('stops at a new effect if asked to: %j', async (changes) => {
    const report = await rehearseShop(recording, changes, { onNewEffect: 'stop' });
    expect(report).toMatchObject({ isSame: false, stopped: { code: 'new_effect' } });
    expect(report.effects.added.length + report.effects.changed.length).toBe(1);
    expect(report.made.filter((name) => name !== 'plain step')).toEqual([]);
  });

  it('makes a new read only if that is allowed', async () => {
    const refused = await rehearseShop(recording, { otherOrder: 'B8' });
    expect(refused).toMatchObject({ stopped: { code: 'new_read' }, made: ['model'] });
    const allowed = await rehearseShop(recording, { otherOrder: 'B8' }, { allowReads: true });
    expect(allowed).toMatchObject({ isSame: true, made: ['model', 'look_up', 'model', 'plain step'] });
  });

  it('does not answer a question that nobody was asked', async () => {
    const report = await rehearseShop(recording, { question: 'Delete it?' });
    expect(report).toMatchObject({ isSame: false, stopped: { code: 'new_request' }, made: [] });
  });

  it('rejects when its signal aborts', async () => {
    await expect(rehearseShop(recording, {}, { signal: AbortSignal.abort(new Error('Enough.')) })).rejects.toThrow(
      'Enough.',
    );
  });
});

describe('other ends of a run', () => {
  const approve: Play = async (run) => run.approve(await run.nextRequest());
  const plays: Record<string, [Play, object, object?]> = {
    'a rejection': [
      async (run) => (await run.reject(await run.nextRequest(), { comment: 'Too late.' }), run.result()),
      { outcome: 'declined', output: 'Too late.' },
    ],
    'an expiry': [async (run, { clock }) => (await clock.advance('4d'), run.result()), { outcome: 'expired' }],
    'an error of a tool': [
      async (run, env) => (await approve(run, env), run.result()),
      { outcome: 'unpaid', output: 'account_closed' },
      { order: 'closed' },
    ],
    'an edited call, and a cancel with an undo': [
      async (run, { clock }) => {
        await run.approve(await run.nextRequest(), { args: { amount: 30 } });
        await clock.advance('1d');
        await run.cancel({ undo: true });
        await run.result();
      },
      { status: 'cancelled', calls: [{}, {}, { args: { amount: 30 } }, { tool: 'refund.undo' }] },
    ],
    'a run that still waits': [
      async (run, env) => (await approve(run, env), env.clock.advance('31d')),
      { status: 'waiting' },
    ],
  };

  it.each(Object.keys(plays))('rehearses %s', async (name) => {
    const [play, expected, input] = plays[name];
    const recording = await recordShop(play, { ...INPUT, ...input });
    expect(recording).toMatchObject(expected);
    expect(await rehearseShop(recording, {}, { offline: true })).toMatchObject({ isSame: true, made: [] });
  });
});

describe('a redacted recording', () => {
  it('holds neither the named values nor a key, and still rehearses offline', async () => {
    vi.stubEnv('BANK_API_KEY', 'order_key_1234');
    const recording = await recordShop(playToTheEnd, { ...INPUT, order: 'order_key_1234' }, ['email']);
    vi.unstubAllEnvs();
    expect(JSON.stringify(recording)).not.toMatch(/customer@|order_key_1234/);
    expect(recording.input).toEqual({ order: 'redacted-key', email: 'redacted-1@example.com' });
    expect(await rehearseShop(recording, {}, { offline: true })).toMatchObject({ isSame: true });
  });
});

describe('crews, uploads and other workers', () => {
  const person = { goal: 'Work.', backstory: 'None.' };

  it('rehearses a crew with a manager, a judge, memory and an output file, and writes no file', async () => {
    const createCrew = (outputFolder: string) => {
      const llm = scriptedModel(({ system, prompt, turn }) =>
        system.includes('Crew Manager') && turn === 0
          ? { toolCalls: [{ name: 'delegate_work_to_coworker', args: { task: prompt, coworker: 'Writer' } }] }
          : { json: { plans: [], valid: true, facts: [{ text: 'Write kindly.' }] } },
      );
      const writer = agent({ ...person, role: 'Writer', llm, memory: { extract: llm } });
      const common = { expectedOutput: 'Text.', agent: writer };
      const tasks = [
        task({ ...common, description: 'Write kindly.', guardrails: ['Be kind.'] }),
        task({ ...common, description: 'Write kindly again.', outputFile: 'letter.md' }),
      ];
      const letters = crew({
        name: 'letters',
        process: 'hierarchical',
        managerLlm: llm,
        planning: true,
        planningLlm: llm,
        tasks,
      });
      return { llm, definitions: project({ crews: [letters], outputFolder }) };
    };
    const recorded = createCrew('recorded');
    const recording = await recordRun(recorded.definitions, ['letters', {}]);
    expect(recording.modelCalls).toHaveLength(recorded.llm.requests.length);
    expect(Object.keys(recording.files)).toEqual(['letter.md']);

    const folder = inject('scratchFolder');
    const { llm, definitions } = createCrew('rehearsed');
    expect(await rehearse(definitions, recording, { offline: true, folder })).toMatchObject({ isSame: true });
    expect([llm.requests, existsSync(join(folder, 'rehearsed'))]).toEqual([[], false]);
  });

  it("restores an upload, and answers a tool that belongs to another worker's queue", async () => {
    const run = vi.fn(() => 'filed');
    const createArchive = (taskQueue?: string) => {
      const store = tool({
        name: 'store',
        description: 'Files it.',
        input: z.object({ text: z.string() }),
        run,
        taskQueue,
      });
      const archive = flow({ name: 'archive', input: z.object({ letter: file() }) })
        .start('read', { run: async ({ input, readFile }) => Buffer.from(await readFile(input.letter)).toString() })
        .action('store', { on: 'read', tool: store, args: ({ payload }) => ({ text: payload }) });
      return project({ flows: [archive] });
    };
    const recording = await recordRun(createArchive(), [
      'archive',
      async (client) => ({ letter: await client.upload(Buffer.from('Hello'), { name: 'a.txt', untrusted: false }) }),
    ]);
    const report = await rehearse(createArchive('elsewhere'), recording);
    expect(report).toMatchObject({ isSame: true, effects: { unchanged: [{ args: { text: 'Hello' } }] } });
    expect(run).toHaveBeenCalledOnce();
  });

  it('gives each item of a fan-out its own reply, in whatever order the items run', async () => {
    const createBatch = (concurrency: number) => {
      const writer = agent({
        ...person,
        role: 'Writer',
        llm: scriptedModel(({ prompt }) => `${prompt} ${Math.random()}`),
      });
      const batch = flow({ name: 'batch' }).agent('write', {
        agent: writer,
        each: () => ['a', 'a', 'b', 'c', 'a', 'b'],
        concurrency,
        prompt: ({ item }) => item,
      });
      return project({ flows: [batch] });
    };
    const recording = await recordRun(createBatch(6), ['batch', {}]);
    const report = await rehearse(createBatch(1), recording, { offline: true });
    expect(report).toMatchObject({ isSame: true, modelCalls: { reused: 6 } });
  });
});
