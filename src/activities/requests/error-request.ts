// Asks a person what to do about a failure: that of a step or task which the project holds, or that of an undo.

import type { Failure } from '../../protocol/failure.js';
import type { SignerRule } from '../../protocol/requests.js';
import type { Operation, OperationContext } from '../operation-context.js';
import { formatRequestBody, requireSettlement } from './require-settlement.js';
import { listSignerRules } from './votes.js';

interface ErrorRequest {
  key: string;
  failure: Failure;
  message: string;
  options: string[];
  tool?: string;
  signers?: SignerRule;
}

/** Returns the decision, or suspends the operation until there is one. */
export async function requireErrorDecision(
  context: OperationContext,
  { key, failure, message, options, tool, signers }: ErrorRequest,
): Promise<string> {
  const settlement = await requireSettlement(context, {
    key,
    rules: await listSignerRules(context, signers, signers),
    createRequest: async () => ({
      kind: 'error',
      options,
      tool,
      error: { code: failure.code, message: failure.message, stack: failure.stack },
      taint: failure.taint,
      ...(await formatRequestBody(context.store, message)),
    }),
  });
  return settlement.expired ? 'fail' : settlement.decision;
}

export const holdError: Operation<'holdError'> = async (context, { subject, failure }) => {
  const message = `${subject} failed: ${failure.message}\nMend the cause, then answer "retry" (run it again on the deployed code) or "fail" (let the run fail).`;
  const key = `${context.call.key}/error@${context.call.epoch}#${context.call.attempt}`;
  return (await requireErrorDecision(context, { key, failure, message, options: ['retry', 'fail'] })) === 'retry';
};
