// Chats with flows whose steps run in parallel, are retried or continue as new.

import { createOpenAICompatible } from '@ai-sdk/openai-compatible';
import { Client, Connection } from '@temporalio/client';
import { agent, flow, tool } from 'evercrew';
import { afterAll, beforeAll, expect, inject, it, onTestFinished } from 'vitest';
import { z } from 'zod';
import { eventually } from '../../support/harness.js';
import { as, type Served, serve } from '../served.js';
import { listApprovalIds, openChat, show, type TestChat } from './chat-clients.js';
import { createChatProject } from './chat-project.js';
import { streamingModel } from './streaming-model.js';

const OWNER = as({ name: 'owner', roles: ['start', 'read', 'decide'] });

let model: Awaited<ReturnType<typeof streamingModel>>;
let served: Served;
const paid: string[] = [];

beforeAll(async () => {
  model = await streamingModel();
  const llm = createOpenAICompatible({ name: 'fake', baseURL: model.url })('fake');
  const input = z.object({ order: z.string() });
  const pay = tool({ name: 'pay', description: 'Pays.', input, approval: true, run: ({ order }) => paid.push(order) });
  const stock = tool({
    name: 'stock',
    description: 'Checks the stock.',
    input,
    effect: 'read',
    run: () => 3,
  });
  // With so short a `retryFor`, a model call that fails is left to the step's retry.
  const buyer = agent({ role: 'Buyer', goal: 'Buy.', backstory: 'Quick.', tools: [stock], llm, retryFor: '1ms' });
  const answerOnce = (name: string) =>
    flow({ name })
      .receive('message', { schema: z.string() })
      .agent('answer', {
        on: 'message',
        agent: buyer,
        thread: 'talk',
        prompt: ({ payload }) => payload,
        retry: { attempts: 2, delay: '10ms' },
      });
  const parallel = answerOnce('parallel')
    .action('first', { on: 'answer', tool: pay, args: () => ({ order: 'A' }) })
    .action('second', { on: 'answer', tool: pay, args: () => ({ order: 'B' }) });
  served = await serve({ flows: [answerOnce('retried'), parallel, ...createChatProject(model.url).options.flows] });
});
afterAll(async () => {
  await served.close();
  model.close();
});

const getApi = (name: string) => `${served.url}/v1/chat/${name}`;
const fetchMessages = async (name: string, { id }: TestChat) =>
  ((await (await fetch(`${getApi(name)}/${id}`, { headers: OWNER })).json()) as Pick<TestChat, 'messages'>).messages;

it('takes the answers to the approvals of parallel steps in any order', async () => {
  const words = model.on('Pay both.', function* () {
    yield 'I will.';
  });
  const chat = openChat(6, getApi('parallel'), OWNER);
  await chat.sendMessage({ text: words });
  await eventually(async () => {
    chat.messages = chat.messages.slice(0, 1);
    await chat.resumeStream();
    return listApprovalIds(chat).length === 2;
  });
  expect(chat.lastMessage!.parts.slice(-2).map(({ type }) => type)).toEqual(['tool-pay', 'tool-pay']);
  for (const id of listApprovalIds(chat).reverse()) await chat.addToolApprovalResponse({ id, approved: true });
  await eventually(() => paid.length === 2 && chat.status === 'ready');
  expect(paid.toSorted()).toEqual(['A', 'B']);
});

it('shows the text and the calls of a step that is retried once each', async () => {
  const words = model.on('Is it there?', function* ({ results }) {
    if (results.length === 0) return yield* ['Let me look.', { tool: 'stock', args: { order: 'A' } }];
    if (model.requestsFor('Is it there?').length === 2) throw new Error('The model is down.');
    yield 'It is.';
  });
  const chat = openChat(6, getApi('retried'), OWNER);
  await chat.sendMessage({ text: words });
  const lines = ['assistant: Let me look.', 'tool-stock {"order":"A"} output-available 3', 'assistant: It is.'];
  expect(chat.error).toBeUndefined();
  expect(show(chat.messages).slice(1)).toEqual(lines);
  expect(show(await fetchMessages('retried', chat)).slice(1)).toEqual(lines);
});

it('stops turns and keeps the thread before and after the run continues as new', async () => {
  model.on('Go on', async function* ({ said, signal }) {
    yield `Part of ${said}`;
    await eventually(() => signal.aborted);
  });
  const connection = await Connection.connect({ address: inject('temporalAddress') });
  onTestFinished(() => connection.close());
  const { taskQueue } = served;
  const args = [{ order: 'A' }, { version: 1, stream: true, historyLimit: 30 }];
  const handle = await new Client({ connection }).workflow.start('desk', { workflowId: taskQueue, taskQueue, args });
  const run = await served.client.get(handle.workflowId);
  let turns = 0;
  for await (const part of run.stream({ parts: true })) {
    if (part.type === 'text') await run.stopTurn();
    if (part.type !== 'turn-end') continue;
    if (++turns > 2) break;
    await run.send('message', `Go on ${turns}`);
  }
  expect((await handle.describe()).runId).not.toBe(handle.firstExecutionRunId);
  expect((await run.thread()).map(({ text }) => text)).toEqual(
    [1, 2].flatMap((turn) => [`Go on ${turn}`, `Part of Go on ${turn}\n\n(This reply was stopped.)`]),
  );
});
