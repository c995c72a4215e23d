import { setTimeout as sleep } from 'node:timers/promises';
import { APICallError } from '@ai-sdk/provider';
import { agent, crew, flow, mcp, NoEffectError, or, project, task, tool } from 'evercrew';
import { rehearse, scriptedModel } from 'evercrew/testing';
import { afterEach, describe, expect, it, vi } from 'vitest';
import { z } from 'zod';
import { createRecording } from './sample-recording.js';
import { type Play, recordRun } from './support.js';

const person = { role: 'Clerk', goal: 'Work.', backstory: 'None.' };
const made = vi.fn(() => 'done');
const send = tool({ name: 'send', description: 'Sends it.', input: z.object({ text: z.string() }), run: made });
const read = tool({
  name: 'read',
  description: 'Reads a page.',
  effect: 'read',
  cache: true,
  input: z.object({ page: z.number() }),
  run: ({ page }) => (made(), `Page ${page}. ${'word '.repeat(400)}`),
});

/** Answers like `llm`, but as a provider refuses the requests for which `findError` returns a status and a message. */
function refusing(llm, findError) {
  const doGenerate = (call) => {
    const [statusCode, message] = findError(JSON.stringify(call.prompt)) ?? [];
    if (!message) return llm.doGenerate(call);
    throw new APICallError({ statusCode, message, url: 'https://model.test', requestBodyValues: {} });
  };
  return { ...llm, doGenerate };
}

function createReader(options = {}, maxCharacters = Number.POSITIVE_INFINITY) {
  let page = 0;
  const script = scriptedModel(({ tools }) => {
    made();
    if (tools.length === 0) return 'A summary.';
    return ++page > 6 ? 'Read.' : { toolCalls: [{ name: 'read', args: { page: page % 5 } }] };
  });
  const llm = refusing(script, ({ length }) => (length > maxCharacters ? [400, 'prompt is too long'] : undefined));
  return project({ agents: [agent({ ...person, name: 'job', llm, tools: [read], injectDate: true, ...options })] });
}

async function expectSame(definitions, input: unknown = { prompt: 'Go.' }, play?: Play, redact?: string[]) {
  const recording = await recordRun(definitions, ['job', input], play, redact);
  made.mockClear();
  const report = await rehearse(definitions, recording, { offline: true });
  expect(report.stopped).toBeUndefined();
  expect(report.path.filter(({ change }) => change)).toEqual([]);
  expect(report).toMatchObject({ isSame: true, modelCalls: { reused: recording.modelCalls.length, paid: 0 } });
  expect(made).not.toHaveBeenCalled();
  return { recording, report };
}

afterEach(() => void vi.unstubAllEnvs());

describe('unchanged code comes out the same', () => {
  it.each(['summarise', 'trim'])('after a provider found the context too long: %s', async (whenContextFull) => {
    const { recording } = await expectSame(createReader({ whenContextFull }, 7000));
    expect(recording.refusals).not.toEqual([]);
  });

  it('after a declared context window was full, but not once that window is larger', async () => {
    const { recording } = await expectSame(createReader({ contextWindow: 2500 }));
    const report = await rehearse(createReader({ contextWindow: 250_000 }), recording, { offline: true });
    expect(report.stopped?.code).toBe('new_model_call');
  });

  it('after a provider rejected a request', async () => {
    const llm = refusing(scriptedModel([]), () => [400, 'Not allowed.']);
    const { recording } = await expectSame(project({ agents: [agent({ ...person, name: 'job', llm })] }));
    expect(recording.error?.code).toBe('model_rejected');
  });

  it('with tool calls in text, reasoning and a hook on replies, in one activity for each task', async () => {
    const llm = scriptedModel([
      '<think>Hm.</think>Thought: Send.\nAction: send\nAction Input: {"text": "Hi"}\nObservation: made up',
      'Thought: Done.\nFinal Answer: Sent.',
    ]);
    const clerk = agent({ ...person, name: 'job', llm, tools: [send], toolCalling: 'text' });
    const hooks = { afterModelCall: ({ text }) => ({ text: `${text} ` }) };
    const { report } = await expectSame(project({ agents: [clerk], granularity: 'task', hooks }));
    expect(report.effects.unchanged).toHaveLength(1);
  });

  it('after a fallback answered, but not once the first model is another', async () => {
    const create = (llm, fallbackLlm) => project({ agents: [agent({ ...person, name: 'job', llm, fallbackLlm })] });
    const createModel = (name) => scriptedModel(() => made(), { name });
    const down = refusing(createModel('first'), () => [401, 'Bad key.']);
    const { recording } = await expectSame(create(down, createModel('second')));
    const changed = await rehearse(create(createModel('new'), createModel('second')), recording, { offline: true });
    expect(changed.stopped?.message).toContain('the model is scripted/new');
  });

  it('when only some agents leave their model to MODEL, and that is not set', async () => {
    const create = (llm?) => {
      const first = agent({ ...person, llm: scriptedModel(() => 'One.', { name: 'own' }) });
      const job = flow({ name: 'job' })
        .agent('first', { agent: first, prompt: 'Go.' })
        .agent('second', { on: 'first', agent: agent({ ...person, role: 'Other', llm }), prompt: 'Go on.' });
      return project({ flows: [job] });
    };
    const recording = await recordRun(create(scriptedModel(['Two.'], { name: 'shared' })), ['job', {}]);
    vi.stubEnv('MODEL', '');
    expect(await rehearse(create(), recording, { offline: true })).toMatchObject({ isSame: true });
  });

  it('when a message came only after earlier waits had expired, but not once the wait is longer', async () => {
    const create = (expiresIn) => {
      const job = flow({ name: 'job', labels: ['late', 'again'] })
        .start('open', { run: () => {} })
        .receive('reply', { on: or('open', 'again'), expiresIn, onExpired: 'late', maxAttempts: 9 })
        .action('remind', { on: 'late', tool: send, args: () => ({ text: 'Well?' }) })
        .router('loop', { on: 'remind', emit: ['again'], run: () => 'again' })
        .end('done', { on: 'reply' });
      return project({ flows: [job] });
    };
    const { recording } = await expectSame(create('1d'), {}, async (run, { clock }) => {
      await clock.advance('60h');
      await run.send('reply', 'Yes.');
      await run.result();
    });
    expect((await rehearse(create('3d'), recording)).effects.dropped).toHaveLength(2);
  });

  describe('in a flow that restarts', () => {
    const create = (pause) => {
      const poll = tool({ name: 'send', description: 'Sends it.', input: z.object({}), run: made });
      const job = flow({ name: 'job' })
        .action('poll', { tool: poll, args: () => ({}) })
        .sleep('wait', { on: 'poll', for: pause })
        .end('again', { on: 'wait', restart: true })
        .receive('stop')
        .end('stopped', { on: 'stop' });
      return project({ flows: [job] });
    };

    it('and was told to stop', async () => {
      const { report } = await expectSame(create('1d'), {}, async (run, { clock }) => {
        await clock.advance('60h');
        await run.send('stop', null);
        await run.result();
      });
      expect(report.effects.unchanged).toHaveLength(3);
    });

    it('and still waits, but not once it polls more often', async () => {
      const { recording } = await expectSame(create('1d'), {}, async (_run, { clock }) => {
        await clock.advance('60h');
        await sleep(1500);
      });
      expect((await rehearse(create('15h'), recording)).effects.added).toHaveLength(1);
    });
  });

  it('after a crash during a call of a sub-flow, and a failure that a person retried', async () => {
    let failures = 1;
    const pay = tool({
      name: 'pay',
      description: 'Pays.',
      input: z.object({}),
      run() {
        if (failures-- > 0) throw new NoEffectError('Busy.');
        return made();
      },
    });
    const mail = tool({
      name: 'mail',
      description: 'Mails.',
      input: z.object({}),
      run: made,
      reconcile: () => (made(), { happened: true, result: 'found' }),
    });
    const inner = flow({ name: 'inner' }).action('mail', { tool: mail, args: () => ({}) });
    const job = flow({ name: 'job' })
      .action('pay', { tool: pay, args: () => ({}) })
      .flow('inner', { on: 'pay', flow: inner });
    await expectSame(project({ flows: [job], onUnhandledError: 'hold' }), {}, async (run, env) => {
      const crashed = env.crashWorkerAt('mail');
      await run.answer(await run.nextRequest(), 'retry');
      await crashed;
      await run.result();
    });
  });

  it('when roles and tool definitions hold a redacted value', async () => {
    const llm = scriptedModel(({ system, turn, tools }) => {
      const coworker = /\S+ Expert/.exec(system)?.[0] ?? 'Zanzibar Expert';
      return tools.includes('delegate_work_to_coworker') && turn === 0
        ? { toolCalls: [{ name: 'delegate_work_to_coworker', args: { task: 'Send it.', coworker } }] }
        : tools.includes('send') && turn === 0
          ? { toolCalls: [{ name: 'send', args: { text: 'Hi' } }] }
          : 'Done.';
    });
    const expert = agent({ ...person, role: '{client} Expert', llm, tools: [send] });
    const tasks = [task({ description: 'Advise {client}.', expectedOutput: 'Text.' })];
    const job = crew({ name: 'job', process: 'hierarchical', managerLlm: llm, agents: [expert], tasks });
    const { recording } = await expectSame(project({ crews: [job] }), { client: 'Zanzibar' }, undefined, ['client']);
    expect(recording.calls).toHaveLength(1);
    expect(JSON.stringify(recording)).not.toMatch(/zanzibar/i);
  });

  it('when the code itself puts a key in a prompt, a call and the output, which no report shows', async () => {
    vi.stubEnv('SHOP_TOKEN', 'plain-words-42');
    const text = 'Use plain-words-42 at postgres://app:postgres@db.test.';
    const guarded = tool({
      name: 'send',
      description: text,
      input: z.object({ text: z.string() }),
      run: made,
      approval: true,
    });
    const job = flow({ name: 'job' })
      .agent('ask', { agent: agent({ ...person, llm: scriptedModel(() => made()), tools: [guarded] }), prompt: text })
      .action('send', { on: 'ask', tool: guarded, args: () => ({ text }) })
      .end('done', { on: 'send', output: () => text });
    const found = await expectSame(project({ flows: [job] }), {}, async (run) => {
      await run.approve(await run.nextRequest());
      await run.result();
    });
    expect(found.report.requests).toEqual({ added: [], dropped: [] });
    expect(JSON.stringify(found)).not.toMatch(/plain-words|:postgres@/);
  });
});

describe('a rehearsal', () => {
  const create = (effect, text) => {
    const post = tool({
      name: 'post',
      description: 'Posts.',
      effect,
      input: z.object({ text: z.string() }),
      run: made,
    });
    return project({ flows: [flow({ name: 'job' }).action('post', { tool: post, args: () => ({ text }) })] });
  };

  it('does not call a tool that was an effect when it was recorded, even if it is now an allowed read', async () => {
    const recording = await recordRun(create('once', 'a'), ['job', {}]);
    made.mockClear();
    const report = await rehearse(create('read', 'b'), recording, { allowReads: true });
    expect(report.stopped?.message).toContain('had an effect');
    expect(made).not.toHaveBeenCalled();
  });

  it('is not the same as a run that waits for an approval, if it waits for something else', async () => {
    const pay = tool({ name: 'pay', description: 'Pays.', input: z.object({}), run: made, approval: true });
    const asking = project({ flows: [flow({ name: 'job' }).action('pay', { tool: pay, args: () => ({}) })] });
    const recording = await recordRun(asking, ['job', {}], (run) => run.nextRequest());
    const sleeping = project({ flows: [flow({ name: 'job' }).sleep('pause', { for: '1d' })] });
    expect(await rehearse(sleeping, recording)).toMatchObject({
      isSame: false,
      requests: { dropped: [{ tool: 'pay' }] },
    });
  });

  it('stops and says why when its run is blocked, although the recorded run was waiting too', async () => {
    const mcps = [mcp({ name: 'desk', command: process.execPath, args: ['-e', ''] })];
    const clerk = agent({ ...person, llm: scriptedModel([]), mcps });
    const job = flow({ name: 'job' }).agent('ask', { agent: clerk, prompt: () => 'Go.' });
    const report = await rehearse(project({ flows: [job] }), createRecording({ status: 'waiting' }));
    expect(report).toMatchObject({ isSame: false, stopped: { message: expect.stringContaining('MCP server') } });
  });

  it("ignores the settings of the project's own server", async () => {
    const recording = await recordRun(create('once', 'a'), ['job', {}]);
    const variables = { TEMPORAL_ADDRESS: '127.0.0.1:1', TEMPORAL_API_KEY: 'made-up', TEMPORAL_NAMESPACE: 'orders' };
    for (const [name, value] of Object.entries(variables)) vi.stubEnv(name, value);
    expect(await rehearse(create('once', 'a'), recording)).toMatchObject({ isSame: true });
  });
});
