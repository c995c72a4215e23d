// Ends the conversation of a turn that was stopped. The thread keeps the prompt, the tool calls and the text that had
// been streamed, so that the agent knows in the next turn what it has said and done.

import { throwFailure } from '../../protocol/failure.js';
import type { EventLog } from '../../store/event-log.js';
import type { TranscriptNode } from '../../store/transcripts.js';
import type { Operation } from '../operation-context.js';
import { getReplyId, holdsText, logAnswer } from './log-parts.js';
import { resolveAgent } from './resolve-agent.js';
import { saveLatestTranscript } from './run-turn.js';
import { toTranscriptEntries } from './transcript-view.js';

const STOPPED_NOTE = '(This reply was stopped.)';

export const closeStoppedTurn: Operation<'closeStoppedTurn'> = async (context, request) => {
  const { store, call } = context;
  const resolved = await resolveAgent(context, request.seat);
  if (resolved.output)
    throwFailure('stopped', `The turn was stopped before ${request.agent.role} had the output that its step needs.`);

  const reply = getReplyId(request);
  const streamed = holdsText(resolved, request) ? '' : await readStreamedText(store.events, call.run.key, reply);
  const text = `${streamed}\n\n${STOPPED_NOTE}`.trim();
  const newEntries = await toTranscriptEntries(store, request, resolved.prompts);
  const transcript = await store.artifacts.put({
    previous: request.transcript,
    entries: [...newEntries, { role: 'assistant', parts: [{ type: 'text', text }] }],
  } satisfies TranscriptNode);
  await saveLatestTranscript(context, request, transcript);
  await logAnswer(context, request.agent.role, { reply, text: streamed, stopped: true });
  return { answer: { raw: await store.artifacts.offload(text) }, transcript };
};

async function readStreamedText(events: EventLog, run: string, reply: string): Promise<string> {
  let [text, attempt] = ['', 0];
  let page = await events.listChunksAfter(run, 0);
  for (; page.length > 0; page = await events.listChunksAfter(run, page.at(-1)?.position ?? 0)) {
    for (const chunk of page) {
      if (chunk.turn !== reply || chunk.attempt < attempt) continue;
      text = chunk.replaces || chunk.attempt > attempt ? chunk.text : text + chunk.text;
      attempt = chunk.attempt;
    }
  }
  return text.trim();
}
