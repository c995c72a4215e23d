// Evaluates a tool's `approval.roles` and `approval.quorum` for one call, as either may be a function of the arguments.

import { z } from 'zod';
import { signerRuleSchemas } from '../../define/options/approval-options.js';
import { getApproval, type Tool } from '../../define/tool.js';
import { throwFailure } from '../../protocol/failure.js';
import { DEFAULT_TIMEOUT_MS } from '../../protocol/policies.js';
import type { SignerRule } from '../../protocol/requests.js';
import { applyRuleDefaults } from '../../security/approvals/signing-policy.js';
import type { OperationContext } from '../operation-context.js';
import { withTimeout } from '../user-code/with-timeout.js';
import type { ToolArguments } from './prepare-tool-call.js';

const EXPECTED = { roles: 'a list of one or more roles', quorum: 'a whole number above 0' };

/** The deployed rule, with the project's defaults. A function that returns anything invalid fails the call. */
export async function resolveSignerRule(
  context: OperationContext,
  tool: Tool,
  args: Pick<ToolArguments, 'parse'>,
): Promise<SignerRule> {
  const evaluate = async (name: keyof SignerRule): Promise<unknown> => {
    const option = getApproval(tool)?.[name];
    if (typeof option !== 'function') return option;
    const what = `The approval.${name} of ${tool.name}`;
    const value = await withTimeout(context.signals.interrupted, { timeoutMs: DEFAULT_TIMEOUT_MS, what }, async () =>
      option(await args.parse(), { run: await context.loadRunFacts() }),
    );
    const isValid = z.safeParse(signerRuleSchemas[name], value).success;
    return isValid ? value : throwFailure('bad_approval', `${what} must return ${EXPECTED[name]}.`);
  };
  const rule = { roles: await evaluate('roles'), quorum: await evaluate('quorum') } as SignerRule;
  return applyRuleDefaults(rule, context.project.approvalDefaults);
}
