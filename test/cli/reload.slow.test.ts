import { renameSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { expect, it, onTestFinished, vi } from 'vitest';
import { choosePorts } from '../../dist/temporal/embedded/ports.js';
import { findRunningServer } from '../../dist/temporal/embedded/shared-server.js';
import { modelServer } from '../support/model-server.js';
import { eventually, isAlive, startDev } from './reloading-dev.js';

vi.setConfig({ testTimeout: 240_000 });

const CONFIG = 'evercrew.config.ts';

/** A project whose flow `show` gives the value of an expression. */
const buildConfig = (expression: string, preamble = '', otherFlows = '') => `
import { flow, mcp, project, tool } from 'evercrew';
import { z } from 'zod';
${preamble}
const show = flow({ name: 'show' }).start('go', { run: async () => (${expression}) })
  .end('done', { on: 'go', output: ({ payload }) => payload });
export default project({ flows: [show, ${otherFlows}] });
`;

it('reloads for each kind of file that the project is made of, and for none that a run writes', async () => {
  const dev = await startDev(
    {
      [CONFIG]: buildConfig(
        `{ ts, ...esm, cjs, json: json.value, shared, prompt, lazy: (await import('./lazy.js')).default,
           file: process.env.FROM_FILE ?? 'unset', real: process.env.REAL }`,
        `import { readFileSync, writeFileSync } from 'node:fs';
         import ts from './src/value.js';
         import esm from './esm.mjs';
         import cjs from './value.cjs';
         import json from './value.json';
         import shared from '../shared/value.js';
         const at = (name: string) => new URL(name, import.meta.url);
         const prompt = readFileSync(at('prompt.md'), 'utf8');
         const outbox = readFileSync(at('outbox.json'), 'utf8');
         writeFileSync(at('started.json'), String(Date.now()));
         const send = () => ['outbox.json', 'report.yaml', 'made.ts'].forEach((name) => writeFileSync(at(name), outbox + ' '));`,
        `flow({ name: 'send' }).start('go', { run: send })`,
      ),
      'src/value.ts': 'export default 1;',
      'esm.mjs': "import esm from './nested.mjs'; export default { esm };",
      'nested.mjs': 'export default 1;',
      'value.cjs': 'module.exports = 1;',
      'value.json': '{ "value": 1 }',
      '../shared/value.ts': 'export default 1;',
      'lazy.ts': 'export default 1;',
      'prompt.md': 'one',
      'outbox.json': '[]',
      '.env': 'FROM_FILE=one\nREAL=from the file\n',
    },
    { env: { REAL: 'real' } },
  );
  let expected: object = {
    ts: 1,
    esm: 1,
    cjs: 1,
    json: 1,
    shared: 1,
    lazy: 1,
    prompt: 'one',
    file: 'one',
    real: 'real',
  };
  expect(await dev.run('show')).toEqual(expected);

  await dev.run('send');
  expect(dev.readLines('made.ts')).toEqual(['[]']);
  dev.write('unrelated.ts', '');
  await sleep(1000);

  const edits: [file: string, text: string, change: object][] = [
    ['src/value.ts', 'export default 2;', { ts: 2 }],
    ['nested.mjs', 'export default 2;', { esm: 2 }],
    ['value.cjs', 'module.exports = 2;', { cjs: 2 }],
    ['value.json', '{ "value": 2 }', { json: 2 }],
    ['../shared/value.ts', 'export default 2;', { shared: 2 }],
    ['lazy.ts', 'export default 2;', { lazy: 2 }],
    ['prompt.md', 'two', { prompt: 'two' }],
    ['.env', 'REAL=from the file again\n', { file: 'unset' }],
  ];
  for (const [file, text, change] of edits) {
    // Many editors save like this.
    await dev.edit(() => {
      dev.write(`${file}~`, text);
      renameSync(dev.resolve(`${file}~`), dev.resolve(file));
    });
    expect(await dev.run('show')).toEqual((expected = { ...expected, ...change }));
  }
  expect([...dev.output.stderr.matchAll(/Reloaded in [\d.]+ s: (.*)/g)].map(([, files]) => files)).toEqual(
    edits.map(([file]) => file),
  );

  // A command that comes straight after a burst of saves waits for the reload.
  for (let value = 3; value <= 20; value++) dev.write('src/value.ts', `export default ${value};`);
  const ran = await dev.cli.json('run', 'show');
  expect(ran.value.output.ts).toBe(20);
  expect(ran.stderr).not.toContain('warning');

  const { code, stdout } = await dev.stop('SIGTERM');
  expect([code, JSON.parse(stdout).names]).toEqual([0, ['show', 'send']]);
  expect(await findRunningServer(dev.resolve('.evercrew'))).toBeUndefined();
});

it('keeps the last good version through edits that fail, exit or hang', async () => {
  const dev = await startDev({ [CONFIG]: buildConfig("'good'") });
  const broken: [code: string, error: string | RegExp][] = [
    ['const = 1;', /Syntax error: .*evercrew.config.ts:4:7/],
    ["throw new Error('Out of order');", 'Out of order'],
    ["void Promise.reject(new Error('Nobody waits'));", 'Nothing caught this error: Nobody waits'],
    ['process.exit(0);', 'ended with exit code 0 as it loaded'],
    ['await new Promise(() => {});', 'a promise that nothing will settle'],
    ['flow({ name: 7 });', 'name'],
    ["import './missing.js';", "Cannot find module './missing.js'"],
  ];
  for (const [code, error] of broken) {
    expect(await dev.edit(() => dev.write(CONFIG, buildConfig("'next'", code)), 'Not reloaded')).toMatch(error);
    expect(await dev.run('show')).toBe('good');
  }
  await dev.edit(() => dev.write('missing.ts', ''));
  expect(await dev.run('show')).toBe('next');
  expect(await dev.edit(() => dev.remove('missing.ts'), 'Not reloaded')).toContain('Cannot find module');

  const spin = `import { writeFileSync } from 'node:fs'; writeFileSync('app/pid', String(process.pid)); for (;;);`;
  await dev.edit(() => dev.write(CONFIG, buildConfig("'stuck'", spin)), 'still loading');
  await eventually(() => expect(dev.readLines('pid')).toHaveLength(1));
  expect(await dev.run('show')).toBe('next');
  await dev.edit(() => dev.write(CONFIG, buildConfig("'mended'")));
  expect(await dev.run('show')).toBe('mended');
  expect(isAlive(Number(dev.readLines('pid')))).toBe(false);

  expect(await dev.edit(() => dev.write('.env', 'not a line'), 'Not reloaded')).toContain('Line 1 of');
  expect(await dev.edit(() => dev.write('.env', 'EVERCREW_STORE=other.db'), 'Not reloaded')).toContain(
    'EVERCREW_STORE has changed',
  );
  const { stderr } = await dev.cli.run('run', 'show', '--detach');
  expect(stderr).toContain('could not load the last edit');
  expect((await dev.stop('SIGINT')).code).toBe(0);
});

it('lets calls in flight finish once, carries waiting runs and streams on, and closes what the old version opened', async () => {
  const shopServer = fileURLToPath(new URL('../mcp/shop-server.mjs', import.meta.url));
  const buildVersion = (version: number, otherFlows = '') =>
    buildConfig(
      'process.pid',
      `import { appendFileSync, existsSync } from 'node:fs';
       import { setTimeout as sleep } from 'node:timers/promises';
       const callSlowly = (effect: 'once' | 'read') => flow({ name: effect }).action('call', {
         args: () => ({}),
         tool: tool({ name: effect, description: 'Slow.', input: z.object({}), effect, async run(_args, { signal }) {
           appendFileSync('app/calls', effect + '\\n');
           while (!existsSync('app/release')) await sleep(20, undefined, { signal });
           return ${version};
         } }),
       }).end('done', { on: 'call', output: ({ payload }) => [payload, ${version}] });
       const shop = mcp({ name: 'shop', command: process.execPath, args: ['server.mjs', 'server.log'] });
       const stock = flow({ name: 'stock' }).action('read', { tool: shop.tool('stock.read', { input: z.object({}) }), args: () => ({}) });
       const waiter = flow({ name: 'waiter' }).receive('go').end('done', { on: 'go', output: () => ${version} });`,
      `callSlowly('once'), callSlowly('read'), stock, waiter, ${otherFlows}`,
    );
  const server = `
    import { appendFileSync } from 'node:fs';
    appendFileSync(new URL('servers', import.meta.url), process.pid + '\\n');
    process.argv[1] = ${JSON.stringify(shopServer)};
    await import(process.argv[1]);`;
  const dev = await startDev({ [CONFIG]: buildVersion(1), 'server.mjs': server }, { args: ['--drain-for', '100ms'] });
  const oldPid = await dev.run('show');
  await dev.run('stock');
  const serverPids = dev.readLines('servers').map(Number);
  expect(serverPids.some(isAlive)).toBe(true);
  for (const name of ['once', 'read', 'waiter']) await dev.ask('/runs', { name, id: name });
  await eventually(() => expect(dev.readLines('calls')).toHaveLength(2));
  const stream = await dev.ask('/runs/waiter/events');

  const printed = await dev.edit(
    () => dev.write(CONFIG, buildVersion(2, "flow({ name: 'added' }).receive('go')")),
    /Runs.*\n/,
  );
  expect(printed).toContain('added');
  expect(await (await dev.ask('/definitions')).text()).toContain('"added"');
  const before = await stream.text();
  expect(before).toContain('shutting_down');
  const lastId = [...before.matchAll(/^id: (\d+)/gm)].at(-1)?.[1] ?? '0';
  const resumed = await dev.ask('/runs/waiter/events', undefined, { 'last-event-id': lastId });
  await dev.ask('/runs/waiter/messages/go', { data: 'now' });
  expect(await dev.getResult('waiter')).toMatchObject({ output: 2 });
  const events = before + (await resumed.text());
  expect([events.match(/"run\.started"/g)?.length, events.match(/"run\.completed"/g)?.length]).toEqual([1, 1]);

  // The calls outlast both `--drain-for` and the liveness timeout, and a second reload.
  await dev.edit(() => dev.write(CONFIG, buildVersion(3)));
  await sleep(2000);
  expect(isAlive(oldPid)).toBe(true);
  dev.write('release', '');
  for (const id of ['once', 'read']) expect(await dev.getResult(id)).toMatchObject({ output: [1, 3] });
  expect(dev.readLines('calls').sort()).toEqual(['once', 'read']);
  await eventually(() => expect([oldPid, ...serverPids].filter(isAlive)).toEqual([]));

  // At Ctrl-C, `--drain-for` applies to the calls of a replaced version too.
  dev.remove('release');
  await dev.ask('/runs', { name: 'read', id: 'cut' });
  await eventually(() => expect(dev.readLines('calls')).toHaveLength(3));
  await dev.edit(() => dev.write(CONFIG, buildVersion(4)));
  expect((await dev.stop('SIGINT')).code).toBe(0);
});

it('reloads the YAML of a CrewAI project, and keeps its log, health and metrics as they were', async () => {
  const model = await modelServer(({ prompt }) => `About ${/Write about (\w+)/.exec(prompt)?.[1]}`);
  onTestFinished(model.close);
  const buildTasks = (topic: string) =>
    `write:\n  description: Write about ${topic}.\n  expected_output: A line.\n  agent: writer\n  output_file: notes.yaml\n`;
  const agents = 'writer:\n  role: Writer\n  goal: Write.\n  backstory: Brief.\n';
  const { port: health, httpPort: metrics } = await choosePorts({ port: 0, ui: false });
  const dev = await startDev(
    {
      'config/agents.yaml': agents,
      'config/tasks.yaml': buildTasks('tea'),
      '.env': `MODEL=openai/local\nOPENAI_BASE_URL=${model.url}\nOPENAI_API_KEY=none\n`,
    },
    { args: ['--log', 'info', '--health', String(health), '--metrics', String(metrics)] },
  );
  const [name] = JSON.parse(dev.output.stdout).names;
  expect(JSON.stringify(await dev.run(name))).toContain('About tea');
  await dev.edit(() => dev.write('config/tasks.yaml', 'write: [unclosed'), 'project.reload_failed');
  expect(JSON.stringify(await dev.run(name))).toContain('About tea');
  await dev.edit(() => dev.write('config/tasks.yaml', buildTasks('coffee')), 'project.reloaded');
  expect(JSON.stringify(await dev.run(name))).toContain('About coffee');
  expect((await fetch(`http://127.0.0.1:${health}/readyz`)).status).toBe(200);
  expect(await (await fetch(`http://127.0.0.1:${metrics}/metrics`)).text()).toContain('model_call');

  await dev.edit(() => {
    dev.write('crews/poem/config/agents.yaml', agents);
    dev.write('crews/poem/config/tasks.yaml', buildTasks('rain').replace('notes', 'poem'));
  }, /project.reloaded.*"names".*poem/);

  const { stderr } = await dev.stop('SIGTERM');
  const lines = stderr
    .slice(stderr.indexOf('{"time"'))
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line));
  expect(lines.filter(({ message }) => /^project.reload(ed|_failed)/.test(message)).slice(0, 2)).toMatchObject([
    { level: 'error', message: 'project.reload_failed', reason: expect.stringContaining('tasks.yaml') },
    { level: 'info', message: 'project.reloaded', files: ['config/tasks.yaml'] },
  ]);
});

it('passes on the refusal of a large request, and leaves no process behind when it is killed', async () => {
  const dev = await startDev({ [CONFIG]: buildConfig('process.pid') });
  const pid = await dev.run('show');
  expect(pid).not.toBe(dev.child.pid);
  expect((await dev.ask('/runs', { name: 'show', input: 'x'.repeat(8_000_000) })).status).toBe(413);
  expect((await dev.ask('/runs', { name: 'show' })).headers.get('connection')).toBe('close');
  // The command's output ends only when each process that shares it has.
  await dev.stop('SIGKILL');
  await eventually(async () => expect(await findRunningServer(dev.resolve('.evercrew'))).toBeUndefined());
});

it('keeps the project as it was with --no-watch, and warns a command about that', async () => {
  const dev = await startDev({ [CONFIG]: buildConfig('[1, process.pid]') }, { args: ['--no-watch'] });
  dev.write(CONFIG, buildConfig('[2]'));
  const { value, stderr } = await dev.cli.json('run', 'show');
  expect(value.output).toEqual([1, dev.child.pid]);
  expect(stderr).toContain('evercrew.config.ts has changed since the running worker started');
});
