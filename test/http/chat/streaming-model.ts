// A model on loopback that streams what a test's generator yields, so that a test can act in the middle of a reply.

import { listen } from '../listen.js';

export interface StreamedRequest {
  messages: { role: string; content: unknown; tool_calls?: unknown[] }[];
  /** The text of the latest user message. */
  said: string;
  /** The results of the tools that were called since then. */
  results: string[];
  signal: AbortSignal;
}

type Piece = string | { tool: string; args: unknown };
export type StreamScript = (request: StreamedRequest) => AsyncGenerator<Piece> | Generator<Piece>;

export async function streamingModel() {
  const scripts = new Map<string, StreamScript>();
  const requests: StreamedRequest[] = [];
  const server = await listen(async (incoming) => {
    const { messages } = (await incoming.json()) as Pick<StreamedRequest, 'messages'>;
    const userIndex = messages.findLastIndex(({ role }) => role === 'user');
    const { content } = messages[userIndex]!;
    const said =
      typeof content === 'string' ? content : (content as { text?: string }[]).map(({ text }) => text ?? '').join('');
    const results = messages
      .slice(userIndex)
      .flatMap((message) => (message.role === 'tool' ? String(message.content) : []));
    const request = { messages, said, results, signal: incoming.signal };
    requests.push(request);
    const script = [...scripts].find(([words]) => said.includes(words))?.[1];
    if (!script) return Response.json({ error: { message: 'The model has no script for this.' } }, { status: 400 });
    return new Response(ReadableStream.from(toFrames(script(request))), {
      headers: { 'content-type': 'text/event-stream' },
    });
  });
  return {
    ...server,
    /** Returns the words, which no other test's message may contain. */
    on(words: string, script: StreamScript) {
      scripts.set(words, script);
      return words;
    },
    requestsFor: (words: string) => requests.filter(({ said }) => said.includes(words)),
  };
}

async function* toFrames(pieces: AsyncIterable<Piece> | Iterable<Piece>) {
  const frame = (choice: object, usage?: object) =>
    Buffer.from(`data: ${JSON.stringify({ choices: [{ index: 0, ...choice }], usage })}\n\n`);
  let index = 0;
  for await (const piece of pieces) {
    if (typeof piece === 'string') yield frame({ delta: { content: piece } });
    else {
      // Some servers number their calls from zero in every reply.
      const call = {
        index,
        id: `call_${index++}`,
        type: 'function',
        function: { name: piece.tool, arguments: JSON.stringify(piece.args) },
      };
      yield frame({ delta: { tool_calls: [call] } });
    }
  }
  yield frame(
    { delta: {}, finish_reason: index > 0 ? 'tool_calls' : 'stop' },
    { prompt_tokens: 10, completion_tokens: 5 },
  );
  yield Buffer.from('data: [DONE]\n\n');
}
