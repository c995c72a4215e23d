// Checks a project's approvers against the roles and quorums that its tools require.

import { z } from 'zod';
import type { FrozenSignerRule, SignerRule } from '../../protocol/requests.js';
import { parsePublicKey } from '../../security/approvals/signing-keys.js';
import {
  type Approver,
  applyRuleDefaults,
  countSigners,
  satisfiesRule,
} from '../../security/approvals/signing-policy.js';
import { quoteNames } from '../../text.js';
import { DefinitionError } from '../definition-error.js';
import { findDuplicates } from '../definition-names.js';
import { planSigners, signerRuleSchemas } from '../options/approval-options.js';
import { is } from '../options/check-options.js';
import { getApproval } from '../tool.js';
import type { Catalogue } from './catalogue.js';
import { listProjectTools } from './list-known-tools.js';

const publicKeySchema = z.custom(
  (text) => parsePublicKey(text) !== undefined,
  'expected the public key that "evercrew keys approver" prints, which starts with "ed25519:"',
);

export const approverOptionSchemas = {
  approvers: z
    .array(
      z.strictObject({
        name: is.text,
        publicKey: publicKeySchema,
        roles: z.array(is.text).optional(),
        tenants: z.array(is.text).min(1).optional(),
        signsForCallers: is.flag.optional(),
      }),
    )
    .min(1, 'expected at least one approver; leave the option out to take unsigned decisions'),
  approvalDefaults: z.strictObject(signerRuleSchemas).partial(),
};

/**
 * Throws if the project could open a request that its approvers can never approve, or if two approvers share a name or
 * a key.
 */
export function checkApprovers(
  { approvers = [], approvalDefaults }: { approvers?: readonly Approver[]; approvalDefaults?: SignerRule },
  catalogue: Catalogue,
): void {
  const checkQuorum = (subject: string, signerRule: FrozenSignerRule | undefined): string[] => {
    if ((signerRule?.roles ?? signerRule?.rolesVary ?? signerRule?.quorum) === undefined) return [];
    if (approvers.length === 0)
      return [`${subject}: roles and quorum need project({ approvers }), which lists the keys.`];
    const rule = applyRuleDefaults(signerRule, approvalDefaults);
    const { roles, quorum = 1 } = rule;
    const eligibleCount = countSigners(approvers.filter((approver) => satisfiesRule(approver, rule)));
    const eligibleApprovers = roles ? `approvers with one of the roles ${quoteNames(roles)}` : 'approvers';
    return eligibleCount < quorum
      ? [`${subject}: the quorum is ${quorum}, and the number of ${eligibleApprovers} is ${eligibleCount}.`]
      : [];
  };
  const checkEscalation = (subject: string, roles: readonly string[] | undefined): string[] =>
    roles && approvers.length > 0 && !approvers.some((approver) => satisfiesRule(approver, { roles }))
      ? [`${subject}: no approver has one of the roles ${quoteNames(roles)}.`]
      : [];
  const tools = listProjectTools(catalogue).map((tool) => ({
    subject: `tool "${tool.name}", approval`,
    approval: getApproval(tool),
  }));
  const feedbackSteps = [...catalogue.values()].flatMap(({ plan }) =>
    (plan.kind === 'flow' ? plan.steps : []).flatMap((step) =>
      step.kind === 'humanFeedback' ? { ...step, subject: `flow "${plan.name}", step "${step.name}"` } : [],
    ),
  );
  const problems = [
    ...findDuplicates(approvers.map(({ name }) => name)).map((name) => `project: two approvers are named "${name}".`),
    ...findDuplicates(approvers.map(({ publicKey }) => publicKey)).map(
      (key) => `project: two approvers have the key ${key}. Each needs a key of their own.`,
    ),
    ...checkQuorum('project, approvalDefaults', approvalDefaults),
    ...tools.flatMap(({ subject, approval }) => checkQuorum(subject, planSigners(approval ?? {}))),
    ...tools.flatMap(({ subject, approval }) => checkEscalation(`${subject}.escalate`, approval?.escalate?.roles)),
    ...feedbackSteps.flatMap(({ subject, reminders }) =>
      checkEscalation(`${subject}, escalate`, reminders?.escalate?.roles),
    ),
    ...feedbackSteps.flatMap(({ subject, policy }) =>
      policy?.roles ? checkQuorum(subject, { roles: policy.roles, quorum: policy.clears ? undefined : 1 }) : [],
    ),
  ];
  if (problems.length > 0) throw new DefinitionError(problems);
}
