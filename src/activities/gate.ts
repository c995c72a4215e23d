import type { Handoff } from '../define/gate.js';
import type { Tool } from '../define/tool.js';
import { fail } from '../plan/failure.js';
import { canonical, clip } from '../plan/json.js';
import { DEFAULT_TIMEOUT_MS } from '../plan/policy.js';
import { digestOf, shortKey } from '../secrets/digest.js';
import { detectInjection } from '../trust/detect.js';
import type { Bench } from './bench.js';
import { guard } from './guard.js';
import { requireSettlement } from './tools/approval.js';
import { display } from './waits.js';

export interface Passage extends Pick<Handoff, 'kind' | 'from'> {
  text: string;
}

const MOST_FINDINGS = 10;

/**
 * Inspects texts on their way to an agent that holds `tools`, and returns the taint that they add. It throws to block
 * one or to ask for a review, so the operation that calls it must be safe to run again.
 */
export async function passGate(bench: Bench, passages: Passage[], tools: readonly Tool[] = []): Promise<string[]> {
  const { policy = 'taint' } = bench.project.gate ?? {};
  if (policy === 'off') return [];
  const effects = tools.filter(({ effect }) => effect !== 'read').map(({ name }) => name);
  const taint: string[] = [];
  for (const { text, kind, from } of passages) {
    const findings = text === '' ? [] : await inspect(bench, text, { kind, from, tools: effects });
    if (findings.length === 0) continue;
    const digest = digestOf(canonical({ from, text }));
    await bench.emit('handoff.flagged', { from, findings, policy }, digest);
    const finding = `The gate found instructions in the text from ${from} (${findings.join(', ')})`;
    if (policy === 'block') fail('handoff_blocked', `${finding}, and its policy is "block".`);
    if (policy === 'review') await review(bench, digest, finding, text);
    taint.push(`flagged text from ${from}`);
  }
  return taint;
}

async function inspect(bench: Bench, text: string, handoff: Handoff): Promise<string[]> {
  const { gate } = bench.project;
  if (!gate?.detect) return detectInjection(text, handoff);
  // It may be a paid model, or a fickle one, so its first verdict is kept.
  const key = `${bench.call.key}/gate/${shortKey(canonical({ text, ...handoff }))}`;
  const guarded = { key, what: "The gate's detect function", timeoutMs: DEFAULT_TIMEOUT_MS };
  const { value } = await guard<string[]>(bench, guarded, async ({ signal }) => {
    const found: unknown = await gate.detect?.(text, { ...handoff, ...(await bench.context(shortKey(key), signal)) });
    if (!Array.isArray(found) || !found.every((one) => typeof one === 'string'))
      fail('bad_result', "The gate's detect function must return a list of names, which is empty for clean text.");
    return found.slice(0, MOST_FINDINGS).map((one) => clip(one, 100));
  });
  return value;
}

/** A yes covers the text for the rest of the run, however many tasks go on to read it. */
async function review(bench: Bench, digest: string, finding: string, text: string): Promise<void> {
  const { records } = bench.store;
  const { run, key, epoch } = bench.call;
  if (await records.get('reviewed', `${run.key}/${digest}`)) return;
  const settlement = await requireSettlement(bench, `${key}/review/${digest}@${epoch}`, async () => ({
    kind: 'feedback',
    digest,
    options: ['pass', 'block'],
    ...(await display(bench.store, `${finding}. Pass it on, as untrusted content?\n\n${text}`)),
  }));
  if (!settlement.expired && settlement.decision === 'pass')
    return records.put('reviewed', `${run.key}/${digest}`, run.key, true);
  const comment = !settlement.expired && settlement.comment ? ` Their comment: ${clip(settlement.comment, 1500)}` : '';
  fail('handoff_blocked', `${finding}, and a person blocked it.${comment}`);
}
