import { HttpAgent, type Interrupt, type RunAgentParameters } from '@ag-ui/client';
import { afterAll, beforeAll, expect, it } from 'vitest';
import { eventually, latch } from '../../support/harness.js';
import { as, type Served, serve } from '../served.js';
import { createChatProject } from './chat-project.js';
import { streamingModel } from './streaming-model.js';

let model: Awaited<ReturnType<typeof streamingModel>>;
let served: Served;
let refunds: string[];

beforeAll(async () => {
  model = await streamingModel();
  const created = createChatProject(model.url);
  refunds = created.refunds;
  served = await serve(created.options);
});
afterAll(async () => {
  await served.close();
  model.close();
});

const openAgent = (threadId?: string) =>
  new HttpAgent({
    url: `${served.url}/v1/ag-ui/clerk`,
    threadId,
    headers: as({ name: 'owner', roles: ['start', 'decide'] }),
  });

const show = ({ messages }: HttpAgent) =>
  messages.map((message) =>
    [
      message.role,
      message.content as string | undefined,
      ...(('toolCalls' in message && message.toolCalls) || []).map((call) => call.function.arguments),
    ]
      .filter(Boolean)
      .join(' '),
  );

async function runToInterrupts(agent: HttpAgent, parameters?: RunAgentParameters) {
  const interrupts: Interrupt[] = [];
  await agent.runAgent(parameters, {
    onRunFinishedEvent: ({ event: { outcome } }) =>
      void interrupts.push(...(outcome?.type === 'interrupt' ? outcome.interrupts : [])),
  });
  return interrupts;
}

it('interrupts for approvals, resumes with an edit and a cancellation, and restores the history', async () => {
  const words = model.on('Refund both.', function* ({ results }) {
    if (results.length > 0) return yield 'One is refunded.';
    yield* [
      'I will.',
      { tool: 'lookup', args: { order: 'A' } },
      { tool: 'refund', args: { order: 'A' } },
      { tool: 'refund', args: { order: 'B' } },
    ];
  });
  const agent = openAgent();
  agent.addMessage({ id: 'm1', role: 'user', content: words });
  const interrupts = await runToInterrupts(agent);
  const find = (order: string) => interrupts.find(({ metadata }) => metadata?.request.args.order === order)!.id;
  expect(interrupts).toMatchObject([{ reason: 'tool_call', toolCallId: expect.any(String) }, { reason: 'tool_call' }]);

  const resume = (payload: unknown) => ({
    resume: [
      { interruptId: find('A'), status: 'resolved' as const, payload },
      { interruptId: find('B'), status: 'cancelled' as const },
    ],
  });
  const body = JSON.stringify({ threadId: agent.threadId, runId: 'r', messages: [], ...resume({ ok: true }) });
  const unclear = await fetch(agent.url, {
    method: 'POST',
    headers: { ...agent.headers, 'content-type': 'application/json' },
    body,
  });
  expect(unclear.status).toBe(400);
  expect(await runToInterrupts(agent, resume({ approved: true, editedArgs: { order: 'A2' } }))).toEqual([]);

  expect(refunds).toEqual(['A2']);
  expect(show(agent).toSorted()).toEqual([
    'assistant I will. {"order":"A"} {"order":"A"} {"order":"B"}',
    'assistant One is refunded.',
    expect.stringMatching(/^tool A person rejected/),
    expect.stringMatching(/^tool .*"A2".*refunded/),
    'tool {"order":"A","total":30}',
    `user ${words}`,
  ]);
  const restored = openAgent(agent.threadId);
  await restored.runAgent();
  expect(show(restored).toSorted()).toEqual(show(agent).toSorted());
});

it('reconnects in the middle of a reply, and replaces a reply that the model has begun anew', async () => {
  const [broken, rest] = [latch(), latch()];
  const words = model.on('Count.', async function* () {
    if (model.requestsFor('Count.').length === 1) {
      yield 'One, two';
      await broken.opened;
      return;
    }
    yield 'Uno,';
    await rest.opened;
    yield ' dos.';
  });
  const agent = openAgent();
  agent.addMessage({ id: 'm1', role: 'user', content: words });
  const first = agent.runAgent().catch(() => {});
  await eventually(() => show(agent).includes('assistant One, two'));
  model.dropConnections();
  broken.open();
  await eventually(() => show(agent).includes('assistant Uno,'));
  agent.abortRun();
  await first;

  const second = agent.runAgent({}, {});
  rest.open();
  await second;
  expect(show(agent)).toEqual([`user ${words}`, 'assistant Uno, dos.']);
});

it('gives an attachment to the model', async () => {
  const words = model.on('Read this.', function* ({ messages }) {
    yield JSON.stringify(messages).includes('The code is 42') ? 'It says 42.' : 'I see nothing.';
  });
  const agent = openAgent();
  const source = { type: 'data', value: btoa('The code is 42'), mimeType: 'text/plain' } as const;
  agent.addMessage({
    id: 'm1',
    role: 'user',
    content: [
      { type: 'text', text: words },
      { type: 'document', source },
    ],
  });
  await agent.runAgent();
  expect(show(agent).at(-1)).toBe('assistant It says 42.');
});
