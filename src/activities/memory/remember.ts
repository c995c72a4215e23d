// Saves an agent's accepted answer, or a trainer's comment, as memory entries. The write runs under a receipt, so a
// retry or a fork cannot restore entries that a person has had forgotten since.

import type { CallContext } from '../../define/call-context.js';
import type { MemoryEntry } from '../../protocol/memory-entries.js';
import type { OperationRequest } from '../../protocol/operations.js';
import { DEFAULT_TIMEOUT_MS } from '../../protocol/policies.js';
import { getTaint, joinTaint } from '../../protocol/stored-value.js';
import { hashKey } from '../../security/hash.js';
import { detectInjection } from '../../security/injection/detect-injection.js';
import { extractEntities } from '../../store/memory/entities.js';
import type { NewMemoryEntry } from '../../store/memory/memories.js';
import { truncate } from '../../text.js';
import { type ResolvedAgent, resolveAgent } from '../agent/resolve-agent.js';
import type { Operation, OperationContext } from '../operation-context.js';
import { withReceipt } from '../receipts/with-receipt.js';
import { createCallContext } from '../user-code/create-call-context.js';
import { extractFacts, type MemoryContent } from './extract-facts.js';
import { type MemoryConfig, resolveMemoryConfig } from './memory-config.js';
import { splitIntoChunks } from './text-chunks.js';

type SaveRequest = OperationRequest<'remember'>;

const MAX_ENTRIES = 40;
const MAX_ADVICE_CHARACTERS = 1900;
const IMPORTANCE = { advice: 1, reviewed: 0.8, answer: 0.5, delegated: 0.3 };

export const saveMemories: Operation<'remember'> = async (context, request) => {
  const resolved = await resolveAgent(context, request.seat);
  const config = resolveMemoryConfig(context, resolved, request.seat);
  if (!config || !(config.memory || request.advice)) return null;

  const text = await context.store.artifacts.fetchText(request.text);
  // Another attempt may bring another text, because a person or a guardrail need not say the same thing twice.
  const key = `${context.call.key}/${hashKey(text)}`;
  const options = { key, what: 'Writing to memory', timeoutMs: DEFAULT_TIMEOUT_MS };
  await withReceipt(context, options, async ({ context, signal }) => {
    const callContext = await createCallContext(context, hashKey(key), signal);
    const contents = await buildContents(context, resolved, config, request, text);
    const { taint, isFlagged } = screenText(context, config, request, text);
    const isSharing = !request.advice && config.memory?.shared === true;

    const entries: NewMemoryEntry[] = [];
    for (const [index, content] of contents.slice(0, MAX_ENTRIES).entries()) {
      const entry = { ...content, ...config.origin, taint };
      // An entry that may not be shared is still kept, in the agent's own partition.
      const shared = isSharing && !isFlagged && (await passesWriteGate(config, entry, callContext));
      const partition = config.partitions[request.advice ? 'advice' : shared ? 'shared' : 'own'];
      entries.push({ key: hashKey(key, index), partition, entry: { ...entry, shared } });
    }
    await context.store.write(await context.store.memories.buildInsert(entries));

    const withheld = isSharing ? entries.filter(({ entry }) => !entry.shared).length : 0;
    await context.emitEvent('memory.written', { agent: config.origin.agent, entries: entries.length, withheld });
    return null;
  });
  return null;
};

/** Advice is one entry. An answer becomes the facts that a model extracts from it, or else its chunks. */
async function buildContents(
  context: OperationContext,
  resolved: ResolvedAgent,
  { memory }: MemoryConfig,
  { seat: agentRef, about, advice }: SaveRequest,
  text: string,
): Promise<MemoryContent[]> {
  if (advice) {
    const comment = truncate(text, MAX_ADVICE_CHARACTERS);
    return [{ kind: 'advice', about: '', text: comment, entities: [], importance: IMPORTANCE.advice }];
  }
  const facts =
    memory?.extract &&
    (await extractFacts(context, resolved, agentRef, memory.extract, `Asked: ${about}\nAnswered: ${text}`));
  if (facts) return facts;
  const importance =
    IMPORTANCE[agentRef.as === 'coworker' ? 'delegated' : resolved.task?.humanInput ? 'reviewed' : 'answer'];
  return splitIntoChunks(text)
    .slice(0, MAX_ENTRIES)
    .map(({ text }) => ({ kind: 'result', about, text, entities: extractEntities(`${about}\n${text}`), importance }));
}

/** Looks for injected instructions in the whole text, because an instruction may straddle two entries. */
function screenText(
  { project }: OperationContext,
  { origin }: MemoryConfig,
  request: SaveRequest,
  text: string,
): { taint: string[]; isFlagged: boolean } {
  const isFlagged = !request.advice && detectInjection(`${request.about}\n${text}`, { kind: 'memory' }).length > 0;
  const flaggedTaint = isFlagged && project.gate?.policy !== 'off' ? [`flagged text from ${origin.agent}`] : [];
  return { taint: joinTaint(flaggedTaint, getTaint(request.text)), isFlagged };
}

/** Asks the crew's `memory.gate`, if it has one, whether an entry may be shared. */
async function passesWriteGate(
  { memory }: MemoryConfig,
  entry: Omit<MemoryEntry, 'id' | 'shared'>,
  callContext: CallContext,
): Promise<boolean> {
  return !memory?.gate || (await memory.gate(structuredClone(entry), callContext)) === true;
}
