import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { afterAll, beforeAll, describe, expect, it, vi } from 'vitest';
import { CREWAI_VERSIONS } from './install-python.js';
import { isAlive, usePythonWorker } from './python-worker.js';

describe.each(CREWAI_VERSIONS)('a Python tool on CrewAI %s', (version) => {
  const { start } = usePythonWorker(version);

  it.concurrent('waits for its approval without a process', async () => {
    const { run, completed, notes, pids } = await start('effects.approves');
    const request = await run.nextRequest();
    expect(request).toMatchObject({ kind: 'approval', tool: 'pay', args: { amount: '5' } });
    await vi.waitFor(() => expect(pids().filter(isAlive)).toEqual([]), 30_000);
    expect(notes()).toEqual([]);
    await run.approve(request);
    expect(await completed()).toMatchObject({ output: "{'paid': 5}", usage: { modelCalls: 2 } });
    expect(notes()).toEqual(['pay 5']);
  });

  it.concurrent('is approved and run once when the program calls it itself', async () => {
    const { run, completed, notes, pids } = await start('effects.direct');
    await run.approve(await run.nextRequest());
    const question = await run.nextRequest();
    await vi.waitFor(() => expect(pids().filter(isAlive)).toEqual([]), 30_000);
    await run.answer(question, 'no-answer');
    expect(await completed()).toMatchObject({ output: [7, 'sent to ops'] });
    expect(notes()).toEqual(['pay 7', 'email ops']);
  });

  it.concurrent('has its own policy when the program calls its _run, whatever the script of its name', async () => {
    const { run, completed, notes, pids } = await start('effects.private');
    const request = await run.nextRequest();
    expect(request).toMatchObject({ kind: 'approval', args: { order: 'tea' } });
    await vi.waitFor(() => expect(pids().filter(isAlive)).toEqual([]), 30_000);
    await run.approve(request);
    expect(await completed()).toMatchObject({ output: [3, 'refunded'] });
    expect(notes()).toEqual(['count', 'refund tea']);
  });

  it.concurrent("needs approval after an earlier kickoff has read an untrusted tool's result", async () => {
    const { run, notes } = await start('effects.tainted');
    const request = await run.nextRequest();
    expect(request).toMatchObject({ tool: 'send_email', taint: ['tool read_page'] });
    await run.reject(request);
    await run.result();
    expect(notes()).toEqual([]);
  });

  it.concurrent('has an unknown outcome if its process dies, and is not run again', async () => {
    const { run, completed, notes } = await start('effects.dies', { args: ['kill'] });
    const request = await run.nextRequest();
    expect(request.kind).toBe('outcome_unknown');
    await run.answer(request, 'done');
    expect(await completed()).toMatchObject({ status: 'completed' });
    expect(notes()).toEqual(['risky']);
  });

  it.concurrent('may call sys.exit, which the agent and the user are told of', async () => {
    const { run, events } = await start('effects.dies', { args: ['exit'] });
    expect((await run.result()).output).toContain('gave up');
    expect(JSON.stringify(await events('python.printed'))).toMatch(/effects\.py.*in risky/);
  });
});

describe("the outcome of a Python tool's request", () => {
  const { start } = usePythonWorker(CREWAI_VERSIONS.at(-1)!);
  const service = createServer((request, response) => {
    if (request.url === '/reset') request.socket.destroy();
    else if (request.url === '/garbled') response.end('{"id": ');
    else if (request.url !== '/silent') response.writeHead(Number(request.url!.slice(1))).end('{}');
  });
  const urls = { open: '', closed: '' };
  beforeAll(async () => {
    const closed = createServer();
    for (const [name, server] of [
      ['open', service],
      ['closed', closed],
    ] as const) {
      await once(server.listen(0, '127.0.0.1'), 'listening');
      urls[name] = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
    }
    closed.close();
  });
  afterAll(() => service.close().closeAllConnections());

  describe.each(['requests', 'httpx', 'urllib'])('with %s', (library) => {
    const doubtful = ['silent', 'reset', '502', ...(library === 'urllib' ? [] : ['garbled', '200'])];
    it.concurrent.each(doubtful)('is unknown after "%s"', async (path) => {
      const { run } = await start('effects.posts', { args: [library, `${urls.open}/${path}`] });
      expect(await run.nextRequest()).toMatchObject({
        kind: 'outcome_unknown',
        message: expect.stringContaining('POST 127.0.0.1'),
      });
      await run.cancel();
    });

    it.concurrent.each([
      ['open', '404'],
      ['closed', 'refused'],
    ] as const)('is a plain failure on the %s port', async (port, word) => {
      const { run } = await start('effects.posts', { args: [library, `${urls[port]}/404`] });
      expect((await run.result()).output).toContain(word);
    });
  });
});
