// The route that AG-UI clients call. AG-UI's thread is a chat, and its run is one connection. Of the history that a
// client posts, only the last user message is read.

import { z } from 'zod';
import { EvercrewError } from '../../errors.js';
import { isRecord } from '../../json/json.js';
import { hasRole } from '../caller-scope.js';
import { createSnapshot, toAgUiEvents } from '../chat/ag-ui-events.js';
import { Chat } from '../chat/chat.js';
import type { UserMessage } from '../chat/chat-target.js';
import { type Continuation, TurnTracker } from '../chat/turn-tracker.js';
import { type CallerDecision, mayDecide } from '../decide.js';
import { formatData } from '../event-stream.js';
import { validate } from '../read-request.js';
import { defineRoute, type RouteCall } from '../route.js';
import { decisionFields, jsonObjectSchema, textSchema } from './input-schemas.js';

const resumeSchema = z.looseObject({
  interruptId: textSchema,
  status: z.enum(['resolved', 'cancelled']),
  payload: z.unknown().optional(),
  metadata: z.looseObject({ signature: decisionFields.signature }).nullish(),
});
const bodySchema = z.looseObject({
  threadId: textSchema,
  runId: textSchema,
  messages: z.array(z.looseObject({ id: z.string(), role: z.string(), toolCallId: z.string().optional() })),
  resume: z.array(resumeSchema).nullish(),
  forwardedProps: z
    .unknown()
    .optional()
    .describe('Its field "input" is the input of the run, which is read with the first message.'),
});
type Body = z.infer<typeof bodySchema>;

const { comment, data, decision } = decisionFields;
const payloadSchema = z.union(
  [
    z.strictObject({ approved: z.boolean(), editedArgs: jsonObjectSchema.optional(), comment }),
    z.strictObject({ decision, comment, data }),
  ],
  'expected { approved, editedArgs?, comment? } or { decision, comment?, data? }',
);
const contentSchema = z.looseObject({
  type: z.string(),
  text: z.string().optional(),
  source: z.looseObject({ type: z.string(), value: z.string(), mimeType: z.string().optional() }).optional(),
  metadata: z.looseObject({ filename: z.string().optional() }).optional(),
});
const userMessageSchema = z.looseObject({ id: textSchema, content: z.union([z.string(), z.array(contentSchema)]) });

function toDecision({ status, payload, metadata }: z.infer<typeof resumeSchema>): CallerDecision {
  const signature = metadata?.signature;
  if (status === 'cancelled') return { decision: 'reject', signature };
  const answer = validate(payloadSchema, payload, 'The payload of a resume');
  if ('decision' in answer) return { ...answer, signature };
  return {
    decision: answer.approved ? 'approve' : 'reject',
    args: answer.editedArgs,
    comment: answer.comment,
    signature,
  };
}

function toUserMessage(message: unknown): UserMessage {
  const { id, content } = validate(userMessageSchema, message, 'The last user message');
  if (typeof content === 'string') return { id, text: content, files: [] };
  const files = content
    .filter(({ type }) => type !== 'text')
    .map(({ source, metadata }) => ({
      name: metadata?.filename,
      type: source?.mimeType,
      url: source?.type === 'data' ? `data:;base64,${source.value}` : (source?.value ?? ''),
    }));
  return { id, text: content.flatMap(({ type, text }) => (type === 'text' ? (text ?? []) : [])).join('\n'), files };
}

/** Does what the request asks for. It returns the turn to follow, and the history to send first if the client may lack it. */
async function applyInput(
  call: RouteCall<unknown, Body>,
): Promise<{ chat: Chat; messageId: string; snapshot?: object; continuation?: Continuation }> {
  const { threadId, messages, resume, forwardedProps } = call.body;
  const lastMessage = messages.findLast(({ role }) => role === 'user');
  if (lastMessage && !resume?.length) {
    const chat = await Chat.open(call, threadId);
    const known = chat.log.findTurn(lastMessage.id);
    await chat.send(toUserMessage(lastMessage), isRecord(forwardedProps) ? forwardedProps.input : undefined);
    return { chat, messageId: lastMessage.id, snapshot: known && createSnapshot(chat.log.turns, known) };
  }
  const chat = await Chat.require(call, threadId);
  const { turns, latestTurn } = chat.log;
  if (!latestTurn.message) throw new EvercrewError('unknown_chat', 'The chat has taken no message yet.');
  if (!resume?.length) return { chat, messageId: latestTurn.id, snapshot: createSnapshot(turns, latestTurn) };
  await chat.answer(resume.map((entry) => ({ request: entry.interruptId, ...toDecision(entry) })));
  const results = messages.flatMap(({ toolCallId }) => toolCallId ?? []);
  return {
    chat,
    messageId: latestTurn.id,
    continuation: { answered: resume.map(({ interruptId }) => interruptId), results },
  };
}

export const AG_UI_ROUTES = [
  defineRoute({
    method: 'POST',
    path: '/v1/ag-ui/{name}',
    operationId: 'runAgUi',
    summary:
      'Sends a message or resumes from interrupts, and streams AG-UI events. Resuming needs the role decide too.',
    roles: ['start'],
    holdsConnection: true,
    takesFiles: true,
    body: bodySchema,
    responses: { 200: { description: 'AG-UI events.', isStream: true } },
    async handle(call) {
      const {
        caller,
        signingKey,
        body: { threadId, runId },
      } = call;
      const { chat, messageId, snapshot, continuation } = await applyInput(call);
      // Where the server cannot sign, the caller may bring a signature of its own.
      const tracker = new TurnTracker(
        ({ request }) => (signingKey ? mayDecide(call, request) : hasRole(caller, 'decide')),
        continuation,
      );
      async function* listFrames(): AsyncGenerator<string> {
        yield formatData({ type: 'RUN_STARTED', threadId, runId });
        if (snapshot) yield formatData(snapshot);
        for await (const event of toAgUiEvents(
          { threadId, runId },
          chat.follow(messageId, tracker),
          () => chat.log.turns,
        ))
          yield formatData(event);
      }
      return {
        frames: listFrames(),
        headers: { 'evercrew-run': chat.run.id },
        formatFailure: ({ error }) => [formatData({ type: 'RUN_ERROR', ...error })],
      };
    },
  }),
];
