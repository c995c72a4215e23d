// The gate, which looks for injected instructions in text that is handed to an agent as data: another agent's output, a
// plan, or a recalled memory. By the project's policy, flagged text is tainted, blocked or shown to a person.

import type { Tool } from '../../define/tool.js';
import { toCanonicalJson } from '../../json/json.js';
import { throwFailure } from '../../protocol/failure.js';
import { DEFAULT_TIMEOUT_MS } from '../../protocol/policies.js';
import { hashKey, sha256Hex } from '../../security/hash.js';
import type { Handoff } from '../../security/injection/detect-injection.js';
import { detectInjection } from '../../security/injection/detect-injection.js';
import { truncate } from '../../text.js';
import type { OperationContext } from '../operation-context.js';
import { withReceipt } from '../receipts/with-receipt.js';
import { formatRequestBody, requireSettlement } from '../requests/require-settlement.js';
import { createCallContext } from '../user-code/create-call-context.js';

export interface HandoffText extends Pick<Handoff, 'kind' | 'from'> {
  text: string;
}

const MAX_FINDINGS = 10;

/**
 * Screens texts on their way to an agent that has `tools`, and returns the taint that they add. A review suspends the
 * calling operation, which must therefore be safe to run again.
 */
export async function screenHandoffs(
  context: OperationContext,
  handoffs: HandoffText[],
  tools: readonly Tool[] = [],
): Promise<string[]> {
  const { policy = 'taint' } = context.project.gate ?? {};
  if (policy === 'off') return [];
  const effects = tools.filter(({ effect }) => effect !== 'read').map(({ name }) => name);
  const taint: string[] = [];
  for (const { text, kind, from } of handoffs) {
    const findings = text === '' ? [] : await detectInstructions(context, text, { kind, from, tools: effects });
    if (findings.length === 0) continue;
    const digest = sha256Hex(toCanonicalJson({ from, text }));
    await context.emitEvent('handoff.flagged', { from, findings, policy }, digest);
    const finding = `The gate found instructions in the text from ${from} (${findings.join(', ')})`;
    if (policy === 'block') throwFailure('handoff_blocked', `${finding}, and its policy is "block".`);
    if (policy === 'review') await requireReview(context, digest, finding, text);
    taint.push(`flagged text from ${from}`);
  }
  return taint;
}

async function detectInstructions(context: OperationContext, text: string, handoff: Handoff): Promise<string[]> {
  const { gate } = context.project;
  if (!gate?.detect) return detectInjection(text, handoff);
  // A custom detector may be a paid or nondeterministic model, so its first answer is recorded.
  const key = `${context.call.key}/gate/${hashKey(toCanonicalJson({ text, ...handoff }))}`;
  const options = { key, what: "The gate's detect function", timeoutMs: DEFAULT_TIMEOUT_MS };
  const { value } = await withReceipt<string[]>(context, options, async ({ context, signal }) => {
    const found: unknown = await gate.detect?.(text, {
      ...handoff,
      ...(await createCallContext(context, hashKey(key), signal)),
    });
    if (!Array.isArray(found) || !found.every((name) => typeof name === 'string'))
      throwFailure(
        'bad_result',
        "The gate's detect function must return a list of names, which is empty for clean text.",
      );
    return found.slice(0, MAX_FINDINGS).map((name) => truncate(name, 100));
  });
  return value;
}

/** One "pass" covers the text for the rest of the run, however many tasks read it. */
async function requireReview(context: OperationContext, digest: string, finding: string, text: string): Promise<void> {
  const { records } = context.store;
  const { run, key, epoch } = context.call;
  if (await records.get('reviewed', `${run.key}/${digest}`)) return;
  const settlement = await requireSettlement(context, {
    key: `${key}/review/${digest}@${epoch}`,
    createRequest: async () => ({
      kind: 'feedback',
      digest,
      options: ['pass', 'block'],
      ...(await formatRequestBody(context.store, `${finding}. Pass it on, as untrusted content?\n\n${text}`)),
    }),
  });
  if (!settlement.expired && settlement.decision === 'pass')
    return records.put('reviewed', `${run.key}/${digest}`, run.key, true);
  const comment =
    !settlement.expired && settlement.comment ? ` Their comment: ${truncate(settlement.comment, 1500)}` : '';
  throwFailure('handoff_blocked', `${finding}, and a person blocked it.${comment}`);
}
