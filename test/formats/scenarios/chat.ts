// Chats over HTTP, with their parts, stops and the votes of logged-in people. Fixtures were recorded from this file: never edit it.
import { setTimeout as sleep } from 'node:timers/promises';
import { agent, project, tool } from 'evercrew';
import { createHandler } from 'evercrew/http';
import { scriptedModel } from 'evercrew/testing';
import { z } from 'zod';
import { TREASURER } from '../driving.js';
import type { ProjectSettings, Scenario, ScenarioContext } from '../scenario.js';

export function createProject({ onCall, signed }: ProjectSettings) {
  const pay = tool({
    name: 'pay',
    description: 'Pays.',
    input: z.object({}),
    approval: signed ? { roles: ['finance'], quorum: 2 } : true,
    async run(_args, { run, idempotencyKey, signal }) {
      await onCall({ scenario: String(run.tenant), label: 'tool pay', idempotencyKey }, signal);
      return 'paid';
    },
  });
  const llm = scriptedModel(async ({ messages, turn, signal }) => {
    const [, word, scenario = ''] =
      /(\w+) in ([\w-]+)/.exec(messages.findLast(({ role }) => role === 'user')!.text) ?? [];
    await onCall({ scenario, label: `clerk ${turn}` }, signal);
    return word === 'Pay' && messages.at(-1)?.role === 'user' ? { toolCalls: [{ name: 'pay' }] } : `Reply ${turn}.`;
  });
  return project({
    agents: [agent({ name: 'clerk', role: 'Clerk', goal: 'Help.', backstory: 'Exact.', tools: [pay], llm })],
    http: { authenticate: ({ headers }) => JSON.parse(headers.get('identity') ?? '') },
    ...(signed && {
      approvers: [{ name: 'web', publicKey: TREASURER.publicKey, roles: ['finance'], signsForCallers: true }],
    }),
  });
}

interface History {
  runId: string;
  messages: { role: string; parts: { type: string; text?: string; state?: string }[] }[];
}

function openChat({ client, id, signed, signal }: ScenarioContext) {
  const served = createProject({ signed, onCall: async () => {} });
  const handler = createHandler({ client, project: served, signingKey: signed ? TREASURER.privateKey : undefined });
  async function call(name: string, path: string, body?: object) {
    const identity = JSON.stringify({ name, tenant: id, roles: ['start', 'decide', 'finance'] });
    const init = {
      method: body ? 'POST' : 'GET',
      headers: { identity, 'content-type': 'application/json' },
      body: JSON.stringify(body),
    };
    const response = await handler(new Request(`http://localhost/v1${path}`, init));
    if (!response.ok) throw new Error(await response.text());
    return response;
  }
  const readHistory = async () => (await (await call('customer', '/chat/clerk/1')).json()) as History;
  const getRun = async () => client.get((await readHistory()).runId);
  return {
    getRun,
    async say(word: string) {
      const message = { id: word, role: 'user', parts: [{ type: 'text', text: `${word} in ${id}` }] };
      await (await call('customer', '/chat/clerk', { id: '1', message })).body?.cancel();
    },
    stop: () => call('customer', '/chat/clerk/1/stop', {}),
    async approveAs(name: string) {
      const run = await getRun();
      const { id: request, digest } = await run.nextRequest({ signal });
      await call(name, `/runs/${run.id}/requests/${request}`, { decision: 'approve', digest });
    },
    async untilTurns(count: number) {
      while ((await readHistory()).messages.length < 2 * count) await sleep(400, undefined, { signal });
    },
    async sumUp() {
      const run = await getRun();
      const { messages } = await readHistory();
      return {
        shown: messages.flatMap(({ role, parts }) =>
          parts.map(({ type, text, state }) => `${role} ${text ?? type} ${state ?? ''}`.trim()),
        ),
        thread: (await run.thread()).map(({ role }) => role),
        approvedBy: (await run.receipts()).map(({ approval }) => approval?.claimedBy ?? approval?.by),
      };
    },
  };
}

async function finishChat(context: ScenarioContext) {
  const chat = openChat(context);
  await chat.untilTurns(1);
  await chat.say('Thanks');
  await chat.untilTurns(2);
  return chat.sumUp();
}

const sayHello = (context: ScenarioContext) => openChat(context).say('Hello');

export const scenarios: Record<string, Scenario> = {
  'between-turns': {
    begin: async (context) => {
      await sayHello(context);
      await openChat(context).untilTurns(1);
    },
    finish: finishChat,
  },
  'killed-in-reply': { holds: { 'clerk 0': 'unanswered' }, begin: sayHello, finish: finishChat },
  'killed-with-reply-recorded': { holds: { 'clerk 0': 'recorded' }, begin: sayHello, finish: finishChat },
  'vote-of-a-caller': {
    begin: async (context) => {
      const chat = openChat(context);
      await chat.say('Pay');
      await (await chat.getRun()).nextRequest({ signal: context.signal });
      if (context.signed) await chat.approveAs('treasurer');
    },
    finish: async (context) => {
      await openChat(context).approveAs('controller');
      return finishChat(context);
    },
  },
  'stopped-turn': {
    begin: async (context) => {
      const chat = openChat(context);
      await chat.say('Pay');
      await (await chat.getRun()).nextRequest({ signal: context.signal });
      await chat.stop();
      await chat.untilTurns(1);
    },
    finish: finishChat,
  },
};
