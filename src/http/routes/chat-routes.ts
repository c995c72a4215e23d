// The routes that `useChat` of Vercel's AI SDK calls. A client posts its whole history, of which only the last message
// is read: either what the user says now, or the user's answers to approvals.

import { z } from 'zod';
import { EvercrewError } from '../../errors.js';
import { Chat } from '../chat/chat.js';
import { type Continuation, TurnTracker, type TurnUpdate } from '../chat/turn-tracker.js';
import { toUiChunks, toUiMessages } from '../chat/ui-messages.js';
import { mayDecide } from '../decide.js';
import { formatData } from '../event-stream.js';
import { validate } from '../read-request.js';
import { defineRoute, type EventStream, type RouteCall } from '../route.js';
import { textSchema } from './input-schemas.js';
import { chatSchema } from './response-schemas.js';

const VERSION_HEADER = {
  'Evercrew-AI-SDK': "The client's major version. From 7 on, a restarted reply is replaced within the stream.",
};
const STREAM_RESPONSE = { description: 'A UI message stream.', isStream: true } as const;
const DONE = 'data: [DONE]';

const partSchema = z.looseObject({
  type: z.string(),
  text: z.string().optional(),
  url: z.string().optional(),
  mediaType: z.string().optional(),
  filename: z.string().optional(),
  toolCallId: z.string().optional(),
  state: z.string().optional(),
  approval: z
    .looseObject({ id: z.string(), approved: z.boolean().optional(), reason: z.string().optional() })
    .optional(),
});
const messageSchema = z.looseObject({
  id: textSchema,
  role: z.enum(['user', 'assistant']),
  parts: z.array(partSchema),
});
type UiMessage = z.infer<typeof messageSchema>;

const bodySchema = z.looseObject({
  id: textSchema.describe("The chat's id."),
  messages: z.array(z.unknown()).optional().describe('UI messages. Only the last is read.'),
  message: z.unknown().optional().describe('The last message alone, in place of "messages".'),
  trigger: z.string().optional(),
  messageId: z.string().optional(),
  input: z.unknown().optional().describe("The run's input, which is read with the chat's first message."),
});

function streamTurn(call: RouteCall, chat: Chat, messageId: string, continuation?: Continuation): EventStream {
  const tracker = new TurnTracker(
    ({ request }) => request.kind === 'approval' && mayDecide(call, request),
    continuation,
  );
  async function* followAndMark(): AsyncGenerator<TurnUpdate> {
    for await (const update of chat.follow(messageId, tracker)) {
      yield update;
      if (update.type === 'end') await chat.checkDelivered(messageId, true).catch(call.reportFailure);
    }
  }
  async function* listFrames(): AsyncGenerator<string> {
    const hasResetStep = Number(call.request.headers.get('evercrew-ai-sdk')) >= 7;
    for await (const chunk of toUiChunks(messageId, followAndMark(), hasResetStep)) yield formatData(chunk);
    yield DONE;
  }
  return {
    frames: listFrames(),
    headers: { 'x-vercel-ai-ui-message-stream': 'v1', 'evercrew-run': chat.run.id },
    formatFailure: ({ error }) => [formatData({ type: 'error', errorText: error.message }), DONE],
  };
}

async function sendUserMessage(
  call: RouteCall<unknown, z.infer<typeof bodySchema>>,
  { id, parts }: UiMessage,
): Promise<EventStream> {
  const { body } = call;
  const chat = await Chat.open(call, body.id);
  const text = parts.flatMap((part) => (part.type === 'text' ? (part.text ?? []) : [])).join('\n');
  const files = parts
    .filter(({ type }) => type === 'file')
    .map(({ filename, mediaType, url = '' }) => ({ name: filename, type: mediaType, url }));
  const known = chat.log.findTurn(id);
  // A client also regenerates after a broken connection, and is then given the reply that it has missed.
  const isRedo =
    body.trigger === 'regenerate-message' ? known && (await chat.checkDelivered(id)) : known && body.messageId === id;
  if (isRedo)
    throw new EvercrewError(
      'history_is_fixed',
      'A turn may have had effects, so it cannot be edited or regenerated. Send a new message.',
    );
  await chat.send({ id, text, files }, body.input);
  return streamTurn(call, chat, id);
}

async function sendApprovals(call: RouteCall, chatId: string, { parts }: UiMessage): Promise<EventStream> {
  const answers = parts.flatMap(({ state, approval }) =>
    state === 'approval-responded' && approval
      ? [
          {
            request: approval.id,
            decision: approval.approved === true ? 'approve' : 'reject',
            comment: approval.reason,
          },
        ]
      : [],
  );
  if (answers.length === 0)
    throw new EvercrewError('bad_request', "The last message must be the user's, or have an answer to an approval.");
  const chat = await Chat.require(call, chatId);
  await chat.answer(answers);
  const results = parts.flatMap(({ state, toolCallId }) => (state?.startsWith('output-') && toolCallId) || []);
  return streamTurn(call, chat, chat.log.latestTurn.id, { answered: answers.map(({ request }) => request), results });
}

export const CHAT_ROUTES = [
  defineRoute({
    method: 'POST',
    path: '/v1/chat/{name}',
    operationId: 'chat',
    summary: 'Sends a message or answers approvals, and streams the reply. Answering needs the role decide too.',
    roles: ['start'],
    holdsConnection: true,
    takesFiles: true,
    headers: VERSION_HEADER,
    body: bodySchema,
    responses: { 200: STREAM_RESPONSE },
    handle(call) {
      const last = validate(messageSchema, call.body.message ?? call.body.messages?.at(-1), 'The last message');
      return last.role === 'user' ? sendUserMessage(call, last) : sendApprovals(call, call.body.id, last);
    },
  }),
  defineRoute({
    method: 'GET',
    path: '/v1/chat/{name}/{id}',
    operationId: 'getChat',
    summary: "Returns a chat's history as UI messages, without the reply of a turn that is under way.",
    roles: ['start'],
    responses: { 200: { description: 'The history.', schema: chatSchema } },
    async handle(call) {
      const { run, log } = await Chat.require(call, call.params.id);
      return Response.json({ runId: run.id, messages: toUiMessages(log) });
    },
  }),
  defineRoute({
    method: 'GET',
    path: '/v1/chat/{name}/{id}/stream',
    operationId: 'resumeChat',
    summary: 'Streams the latest reply again from its start.',
    roles: ['start'],
    holdsConnection: true,
    headers: VERSION_HEADER,
    responses: { 200: STREAM_RESPONSE, 204: { description: 'A client has read the latest reply to its end.' } },
    async handle(call) {
      const chat = await Chat.require(call, call.params.id);
      const { id, message, hasEnded } = chat.log.latestTurn;
      // A turn may have ended while its client was cut off, so it is not enough that the turn is over.
      const isOver = !message || (hasEnded && (await chat.checkDelivered(id)));
      return isOver ? new Response(null, { status: 204 }) : streamTurn(call, chat, id);
    },
  }),
  defineRoute({
    method: 'POST',
    path: '/v1/chat/{name}/{id}/stop',
    operationId: 'stopTurn',
    summary: 'Stops the turn that is under way. The chat goes on.',
    roles: ['start'],
    responses: { 204: { description: 'The turn will stop, or none was under way.' } },
    async handle(call) {
      const { run, log } = await Chat.require(call, call.params.id);
      if (!log.latestTurn.hasEnded) await run.stopTurn();
      return new Response(null, { status: 204 });
    },
  }),
];
