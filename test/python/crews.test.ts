import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { CREWAI_VERSIONS } from './install-python.js';
import { usePythonWorker } from './python-worker.js';

describe.each(CREWAI_VERSIONS)('a kickoff on CrewAI %s', (version) => {
  const { start, getFolder } = usePythonWorker(version);

  it.concurrent('calls back tools, validators, conditions, guardrails and callbacks', async () => {
    const { run, completed, tag, notes, requests, events } = await start('crews.whole');
    expect(await completed()).toMatchObject({
      output: {
        raws: ['{"quantity":4}', '', 'sent to sales@example.com', 'THANK YOU, SALES@EXAMPLE.COM'],
        order: 4,
        sent: ['sales@example.com'],
        calls: 6,
      },
      usage: { modelCalls: 6 },
    });
    expect(notes()).toEqual(['ordered 4', 'email sales@example.com', 'after']);
    expect(requests()[1]!.last).toContain('it must be even');
    expect(requests().at(-1)!.last).toContain('Be polite.');
    expect(readFileSync(join(getFolder(), tag, 'order.json'), 'utf8')).toBe('{"quantity":4}');
    expect(await run.files()).toEqual({ [`${tag}/order.json`]: '{"quantity":4}' });
    expect(await run.receipts()).toMatchObject([{ tool: 'send_email', effect: 'once' }]);
    expect(await events('task.skipped')).toHaveLength(1);
    expect(await events('python.printed')).toContainEqual({ text: 'printed \x1b[31m' });
  });

  it.concurrent("keeps braces in a value as text, and lets the run's input replace the program's", async () => {
    const [own, given] = await Promise.all([
      start('crews.braces'),
      start('crews.braces', { input: { topic: 'tides' } }),
    ]);
    expect((await own.run.result()).output).toBe('a {literal} brace');
    expect((await given.run.result()).output).toBe('tides');
  });

  it.concurrent('lets a manager delegate', async () => {
    const { completed, events } = await start('crews.hierarchy');
    expect(await completed()).toMatchObject({ output: 'delegated' });
    expect(await events('agent.started')).toEqual([{ agent: 'Boss' }, { agent: 'Clerk', delegatedBy: 'Boss' }]);
  });

  it.concurrent('runs an agent, a task and a model that are called alone, and stores no key', async () => {
    const { completed, tag, requests } = await start('crews.alone');
    expect(await completed()).toMatchObject({ output: ['bare', 2, 'task'], usage: { modelCalls: 3 } });
    expect(requests().find(({ model }) => model === 'other')).toMatchObject({
      messages: [
        { role: 'system', text: tag },
        { role: 'user', text: 'SAY bare' },
      ],
      headers: { authorization: 'Bearer key-of-the-program' },
      body: { temperature: 0.25 },
    });
    for (const file of ['store.db', 'store.db-wal'])
      expect(readFileSync(join(getFolder(), '.evercrew', file), 'latin1')).not.toContain('key-of-the-program');
  });

  it.concurrent('runs async kickoffs side by side, and equal kickoffs once each', async () => {
    let release = () => {};
    const allAsked = new Promise<void>((resolve) => (release = resolve));
    let waiting = 0;
    const { completed } = await start('crews.parallel', {
      onModelCall: ({ prompt }) => /SAY \d/.test(prompt) && (++waiting === 3 ? release() : allAsked),
    });
    expect(await completed()).toMatchObject({ output: ['0', '1', '2', 'a', 'a'], usage: { modelCalls: 5 } });
  });

  it.concurrent('runs the crews that a callback kicks off', async () => {
    const { completed, notes, events } = await start('crews.nested');
    expect(await completed()).toMatchObject({ output: ['one done', 'two done', 'last'] });
    expect(notes()).toEqual(['callback']);
    expect(await events('crew.finished')).toHaveLength(4);
  });

  it.concurrent('follows a callback that rewords or appends a task, and refuses one that inserts a task', async () => {
    const [appends, inserts] = await Promise.all(
      ['append', 'insert'].map((how) => start('crews.changes_tasks', { args: [how] })),
    );
    expect(await appends!.completed()).toMatchObject({ output: ['first', 'reworded after first', 'added'] });
    expect(appends!.requests()[2]!.prompt).toContain('reworded after first');
    expect((await inserts!.run.result()).error).toMatchObject({ code: 'python_unsupported' });
  });

  it.concurrent('indexes knowledge on the worker, and names what does not carry over', async () => {
    const { completed, requests, events } = await start('crews.knows');
    expect(await completed()).toMatchObject({ status: 'completed' });
    expect(requests()[0]!.prompt).toContain('The warehouse opens at nine.');
    expect(await events('python.warned')).toEqual([{ message: expect.stringContaining('allow_code_execution') }]);
  });

  it.concurrent("calls the project's own model class", async () => {
    const { completed } = await start('crews.own_model');
    expect(await completed()).toMatchObject({ output: 'parrot', usage: { modelCalls: 1 } });
  });

  it.concurrent("counts a tool's model call, and keeps a tool from calling one that needs approval", async () => {
    const { completed, notes } = await start('crews.in_tool');
    expect(await completed()).toMatchObject({
      output: expect.stringMatching(/^inner; The tool "pay" was called where its approval/),
      usage: { modelCalls: 3 },
    });
    expect(notes()).toEqual([]);
  });

  it.concurrent("raises a callback's exception in the program, and reports its traceback", async () => {
    const { run, notes } = await start('crews.catches');
    const { error } = await run.result();
    expect(notes()).toEqual([expect.stringContaining('no such customer')]);
    expect(error).toMatchObject({ code: 'LookupError' });
    expect(error!.stack).toMatch(/raise LookupError[\s\S]*crews\.py", line \d+, in catches/);
    expect(error!.stack).not.toContain('evercrew_bridge');
  });

  it.concurrent.runIf(version.startsWith('1.'))(
    'obeys tool hooks, and refuses to run without model hooks',
    async () => {
      const { run, notes } = await start('crews.hooks');
      expect((await run.result()).error).toMatchObject({ code: 'python_unsupported' });
      expect(notes()).toEqual(['The call failed.', 'A before_tool_call hook stopped the call.']);
    },
  );
});
