import fc from 'fast-check';
import { expect, it } from 'vitest';
import { PartMerger } from '../../../src/client/follow-parts.js';
import { ChatLog } from '../../../src/http/chat/chat-log.js';
import { TurnTracker } from '../../../src/http/chat/turn-tracker.js';
import type { PartsPageEntry } from '../../../src/protocol/stream-parts.js';

const piece = fc.string({ unit: fc.constantFrom('a', 'b', ' '), minLength: 1, maxLength: 3 });
/** Each attempt of a model call writes some pieces, of which some never reach the store. The last attempt is the reply. */
const attempts = fc.array(fc.array(fc.record({ text: piece, isLost: fc.boolean() }), { maxLength: 4 }), {
  minLength: 1,
  maxLength: 3,
});
type Attempts = typeof attempts extends fc.Arbitrary<infer Value> ? Value : never;

const getFinalText = (reply: Attempts) =>
  reply
    .at(-1)!
    .map(({ text }) => text)
    .join('')
    .trim();

function listEntries(replies: Attempts[]): PartsPageEntry[] {
  const source = 'chat/answer';
  const entries = [
    { part: { type: 'message', name: 'message', id: 'm', data: 'Hello' } },
    ...replies.flatMap((tries, index) => {
      const reply = `reply-${index}`;
      const chunks = tries.flatMap((pieces, attempt) =>
        [...(attempt > 0 ? [{ text: '', isLost: false }] : []), ...pieces]
          .filter(({ isLost }) => !isLost)
          .map(({ text }) => ({ chunk: { turn: reply, attempt: attempt + 1, source, agent: 'Clerk', text } })),
      );
      return [
        { part: { type: 'reply-start', reply, source, agent: 'Clerk' } },
        ...chunks,
        { part: { type: 'reply', reply, text: getFinalText(tries), toolCalls: [] } },
        // A worker that was given up for dead may still write.
        { chunk: { turn: reply, attempt: 1, source, agent: 'Clerk', text: 'late' } },
      ];
    }),
    { part: { type: 'turn-end', name: 'message' } },
  ];
  return entries.map((entry, index) => ({ ...entry, position: index + 1 }) as PartsPageEntry);
}

const replies = fc.array(attempts, { minLength: 1, maxLength: 3 });

it('leaves a client with exactly the recorded replies, whenever it gets to look and whatever the previews were', () => {
  fc.assert(
    fc.property(replies, fc.infiniteStream(fc.boolean()), (given, looks) => {
      const log = new ChatLog({ receive: { name: 'message' }, speakers: ['chat/answer'] });
      const [merger, tracker, entries] = [new PartMerger('0.0'), new TurnTracker(() => false), listEntries(given)];
      const shown = new Map<string, string>();
      const types = entries.flatMap((entry) => {
        const part = merger.add(entry);
        if (part) log.add(part);
        if (!looks.next().value && entry !== entries.at(-1)) return [];
        return [...tracker.listUpdates(log.latestTurn)].map((update) => {
          if (update.type === 'restart') shown.delete(update.reply.id);
          if (update.type === 'text') shown.set(update.reply.id, (shown.get(update.reply.id) ?? '') + update.delta);
          return update.type;
        });
      });
      expect([...shown.values()]).toEqual(given.map(getFinalText).filter(Boolean));
      expect(types.indexOf('end')).toBe(types.length - 1);
    }),
    { seed: 18, numRuns: 500 },
  );
});

it('yields after a cursor exactly the parts that came after it', () => {
  fc.assert(
    fc.property(replies, fc.nat(), (given, choice) => {
      const read = (after: string) => {
        const merger = new PartMerger(after);
        return listEntries(given).flatMap((entry) => merger.add(entry) ?? []);
      };
      const all = read('0.0');
      const index = choice % all.length;
      const withoutCursor = ({ cursor: _cursor, ...part }: (typeof all)[number]) => part;
      expect(read(all[index]!.cursor).map(withoutCursor)).toEqual(all.slice(index + 1).map(withoutCursor));
    }),
    { seed: 18, numRuns: 300 },
  );
});

it("prompts for an approval only once another person's has a result, and shows that call once", () => {
  const log = new ChatLog({ receive: { name: 'message' }, speakers: [] });
  const add = (part: object) => log.add(part as Parameters<ChatLog['add']>[0]);
  const listTypes = (tracker: TurnTracker) => [...tracker.listUpdates(log.latestTurn)].map(({ type }) => type);
  add({ type: 'message', name: 'message', id: 'm', data: 'Hello' });
  for (const id of ['mine', 'theirs']) add({ type: 'request', request: { id, kind: 'approval', tool: 'pay' } });
  const tracker = new TurnTracker(({ request }) => request.id === 'mine');
  expect(listTypes(tracker).at(-1)).toBe('waiting');
  add({ type: 'request-closed', request: 'theirs', decision: 'approve' });
  expect(listTypes(tracker)).toEqual(['result', 'waiting', 'pause']);

  add({ type: 'request-closed', request: 'mine', decision: 'approve' });
  expect(listTypes(new TurnTracker(() => true, { answered: ['mine'], results: ['theirs'] }))).toEqual(['result']);
});
