// The scripted model's HTTP server, for one run.
import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { appendFileSync } from 'node:fs';
import { connect, createServer } from 'node:net';
import { pipeline } from 'node:stream';
import { modelServer } from '../../test/support/model-server.js';
import { maskVolatile } from './outcome.js';
import { type RequestBody, readConversation, writeEmbeddings, writeReply } from './providers.js';
import { decide } from './script.js';

export interface Model {
  env: Record<string, string>;
  /** The digest of each request that was answered. Embeddings are not counted. */
  answered: string[];
  /** Is asked before each answer. If it resolves with false, the request gets none. */
  shouldAnswer?: (digest: string) => Promise<boolean>;
  close(): Promise<void>;
}

const OPENAI_COMPATIBLE = ['OPENAI', 'OPENROUTER', 'GROQ', 'DEEPSEEK', 'CEREBRAS', 'OLLAMA'];
const OTHER_KEYS = ['ANTHROPIC', 'GEMINI', 'GOOGLE', 'CHROMA_OPENAI', 'SERPER', 'FIRECRAWL', 'TAVILY', 'BRAVE', 'EXA'];

/** Projects write Ollama's usual address into their code, where no variable can change it. */
const OLLAMA_PORT = 11434;

export async function startModel(log: string, addition: string): Promise<Model> {
  const server = await modelServer(async ({ path, body }: { path: string; body: RequestBody }) => {
    if (/embed/i.test(path)) return writeEmbeddings(body);
    if (/count_?tokens/i.test(path)) return { body: { totalTokens: 10, input_tokens: 10 } };
    const digest = createHash('sha256')
      .update(maskVolatile(JSON.stringify(body)))
      .digest('hex')
      .slice(0, 16);
    const isAnswered = (await model.shouldAnswer?.(digest)) ?? true;
    const reply = isAnswered ? decide(readConversation(body), addition) : undefined;
    appendFileSync(log, `${JSON.stringify({ digest, path, reply, body })}\n`);
    if (!reply) return { drop: true };
    model.answered.push(digest);
    return writeReply(path, body, reply, `call_${digest}`);
  });

  const { origin, port, hostname } = new URL(server.url);
  const ollama = createServer((socket) => pipeline(socket, connect(Number(port), hostname), socket, () => {}));
  await once(ollama.listen(OLLAMA_PORT, hostname), 'listening');
  const close = () => {
    ollama.close();
    return server.close();
  };

  const env: Record<string, string> = { GOOGLE_GEMINI_BASE_URL: origin };
  for (const name of [...OPENAI_COMPATIBLE, ...OTHER_KEYS]) env[`${name}_API_KEY`] = 'dummy-key-for-the-benchmark';
  for (const suffix of ['BASE_URL', 'API_BASE']) {
    for (const name of OPENAI_COMPATIBLE) env[`${name}_${suffix}`] = server.url;
    for (const name of ['ANTHROPIC', 'GEMINI']) env[`${name}_${suffix}`] = origin;
  }
  const model: Model = { env, answered: [], close };
  return model;
}
