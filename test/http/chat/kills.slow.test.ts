import { project } from 'evercrew';
import { connect } from 'evercrew/client';
import { createHandler } from 'evercrew/http';
import { expect, it, onTestFinished } from 'vitest';
import { eventually, latch, newPlace, workerProcess } from '../../support/harness.js';
import { listen } from '../listen.js';
import { openChat, show } from './chat-clients.js';
import { createChatProject } from './chat-project.js';
import { streamingModel } from './streaming-model.js';

it('loses and doubles no text when the server and the worker die in the middle of a reply', async () => {
  const model = await streamingModel();
  onTestFinished(() => model.close());
  const place = await newPlace();
  const startWorker = () => workerProcess(new URL('chat.config.ts', import.meta.url), place, { MODEL_URL: model.url });
  const worker = await startWorker();
  const served = project({
    ...createChatProject(model.url).options,
    http: { authenticate: () => ({ name: 'owner', roles: ['start'] }) },
  });
  const startHandler = async (store: string | undefined) => {
    const client = await connect({ ...place, store });
    onTestFinished(() => client.close());
    return createHandler({ client, project: served });
  };
  let handler = await startHandler(place.store);
  const server = await listen((request) => handler(request));
  onTestFinished(() => server.close());

  const never = latch().opened;
  const cases = [
    { version: 6, headers: {}, again: 'One, two, three.', resumes: 0 },
    { version: 6, headers: {}, again: 'Uno, dos, tres.', resumes: 1 },
    { version: 7, headers: {}, again: 'Un, deux, trois.', resumes: 1 },
    { version: 7, headers: { 'evercrew-ai-sdk': '7' }, again: 'Eins, zwei, drei.', resumes: 0 },
  ] as const;
  const chats = cases.map(({ version, headers, again }, index) => {
    const words = model.on(`Count ${index}.`, async function* () {
      if (model.requestsFor(words).length > 1) return yield* again.split(/(?= )/);
      yield 'One, two,';
      await never;
    });
    const chat = openChat(version, `${server.url}/v1/chat/clerk`, headers);
    return { chat, words, ended: chat.sendMessage({ text: words }) };
  });
  await eventually(() => chats.every(({ chat }) => show(chat.messages).at(-1) === 'assistant: One, two,'));

  // The server that takes over shares nothing with the first, and has no store, so it reads through the worker.
  handler = await startHandler(undefined);
  server.dropConnections();
  await Promise.all(chats.map(({ ended }) => ended));
  const resumed = chats.map(({ chat }) => chat.resumeStream());
  await eventually(() =>
    chats.every(({ chat }) => chat.status === 'streaming' && show(chat.messages).at(-1) === 'assistant: One, two,'),
  );

  await worker.kill();
  await startWorker();
  await Promise.all(resumed);
  for (const [index, { chat, words }] of chats.entries()) {
    const { again, resumes } = cases[index]!;
    expect(chat.status).toBe(resumes > 0 ? 'error' : 'ready');
    if (resumes > 0) await chat.resumeStream();
    expect(show(chat.messages)).toEqual([`user: ${words}`, `assistant: ${again}`]);
  }
});
