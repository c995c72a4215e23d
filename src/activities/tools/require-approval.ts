// Decides whether a tool call needs a person's approval, and stops the call until it has one. The stricter of the policy
// that the run froze and the deployed policy applies. An approval is bound to the call's exact arguments by a digest,
// and it stays in the store, so a delivery after a crash finds it and does not ask again.

import { toJsonSchema } from '../../define/schema/zod-schemas.js';
import { getApproval, planTool } from '../../define/tool.js';
import type { JsonObject } from '../../json/json.js';
import { FailureError, throwFailure } from '../../protocol/failure.js';
import { minLimit } from '../../protocol/policies.js';
import type { Receipt } from '../../protocol/receipt.js';
import type { SignerRule } from '../../protocol/requests.js';
import { getTaint } from '../../protocol/stored-value.js';
import { intersectEditable } from '../../security/approvals/argument-changes.js';
import { computeRequestDigest } from '../../security/approvals/request-digest.js';
import { countSigners, explainIneligible, getQuorum } from '../../security/approvals/signing-policy.js';
import { truncate } from '../../text.js';
import { findToolCallId } from '../agent/log-parts.js';
import { type OperationContext, refuseOperation } from '../operation-context.js';
import {
  findLatestSettlement,
  formatRequestBody,
  formatRequestSchema,
  requireSettlement,
} from '../requests/require-settlement.js';
import { getSignatureRequirement, listSignerRules } from '../requests/votes.js';
import { withTimeout } from '../user-code/with-timeout.js';
import { editArguments } from './edit-arguments.js';
import type { ReceiptLocation } from './locate-receipt.js';
import { dropOwnServerTaint } from './mcp-tools.js';
import type { PreparedToolCall } from './prepare-tool-call.js';
import { resolveSignerRule } from './signer-rule.js';

/** An approval that came in time stays valid for at least this long, so that an outage does not void it. */
const MIN_VALIDITY_MS = 3_600_000;

export interface GrantedApproval {
  /** What to note on the call's receipt. */
  approval: Receipt['approval'];
  /** The arguments that the approvers changed. */
  changes?: JsonObject;
}

/** Returns only if the call may be made. It returns nothing if the call needs no approval. */
export async function requireApproval(
  context: OperationContext,
  toolCall: PreparedToolCall,
  location: ReceiptLocation,
): Promise<GrantedApproval | undefined> {
  const { store } = context;
  const { request, tool, args } = toolCall;
  const [frozen, deployed] = [request.tool, planTool(tool)];
  const { key, subject, message } = describeApproval(context, toolCall, location);

  const taint = dropOwnServerTaint(tool, getTaint(request.args));
  const needsApproval =
    (taint.length > 0 && (frozen.guardsTaint || deployed.guardsTaint)) ||
    (await isRequiredByPolicy(context, toolCall)) ||
    // A request that is already stored must be answered, even if a deploy or a varying `when` would no longer ask.
    (await store.records.get('asked', key)) !== undefined;
  if (!needsApproval) return undefined;

  const expiresInMs = minLimit(frozen.approval?.expiresInMs, deployed.approval?.expiresInMs);
  const editable = listEditable(toolCall);
  const reminders = deployed.approval?.reminders ?? frozen.approval?.reminders;
  const rules = await listSignerRules(context, frozen.signers, await resolveSignerRule(context, tool, args));
  const settlement = await requireSettlement(context, {
    key,
    rules,
    call: editable && { by: request.by, tool: frozen, args: args.prepared },
    findRuleForEdit: async (changes) =>
      resolveSignerRule(context, tool, await editArguments(context, tool, args, changes)),
    async createRequest() {
      await requireEnoughApprovers(context, toolCall, key, rules, reminders?.escalate?.roles);
      return {
        ...subject,
        toolCallId: 'seat' in request.by ? findToolCallId(context) : undefined,
        taint: taint.length > 0 ? taint : undefined,
        expiresInMs,
        reminders,
        editable,
        schema: editable && formatRequestSchema(tool.input),
        ...(await formatRequestBody(store, message, args.json)),
      };
    },
  });

  if (settlement.expired)
    throwFailure('expired', `Nobody approved the call of ${tool.name} in time, so it was not made.`);
  if (settlement.decision !== 'approve') {
    const comment = settlement.comment ? truncate(settlement.comment, 1500) : undefined;
    const message = `A person rejected the call of ${tool.name}, so it was not made.${comment ? ` Their comment: ${comment}` : ''}`;
    throw new FailureError({ code: 'rejected', message, comment, nonRetryable: true });
  }
  // A call that is running or was lost has already used its approval, so the approval's age no longer matters.
  const hasStarted = location.receipt !== undefined && location.receipt.state !== 'failed';
  if (
    !hasStarted &&
    expiresInMs !== undefined &&
    context.store.clock.now() > settlement.at + Math.max(expiresInMs, MIN_VALIDITY_MS)
  )
    throwFailure('expired', `The call of ${tool.name} was approved too long ago to be made now.`);

  const { by, claimedBy, signatures, args: changes } = settlement;
  return {
    approval: { request: settlement.request, verified: signatures !== undefined, by, claimedBy, signatures },
    changes,
  };
}

export async function hasApprovedEdit(
  context: OperationContext,
  toolCall: PreparedToolCall,
  location: ReceiptLocation,
): Promise<boolean> {
  if (location.businessKey === undefined || !toolCall.request.tool.approval?.editable) return false;
  const settlement = await findLatestSettlement(context.store, describeApproval(context, toolCall, location).key);
  return settlement !== undefined && !settlement.expired && settlement.decision === 'approve' && !!settlement.args;
}

function describeApproval(
  { call }: OperationContext,
  { tool, args }: PreparedToolCall,
  { callKey, businessKey }: ReceiptLocation,
) {
  // The digest covers the description. Using the stored one keeps a deploy from voiding an approval that was given.
  const message = `Approve this call of ${tool.name}? ${args.description ?? tool.description}`;
  const subject = { kind: 'approval' as const, options: ['approve', 'reject'], tool: tool.name, resource: businessKey };
  const digest = computeRequestDigest({ ...subject, message, args: args.json }, call.run.tenant);
  return { key: `${callKey}/approval/${digest}@${call.epoch}`, subject, message };
}

function listEditable({ request, tool, args }: PreparedToolCall): string[] | undefined {
  const policies = [request.tool.approval?.editable, getApproval(tool)?.editable];
  if (!policies.every(Boolean)) return undefined;
  const fields = [...Object.keys(args.json), ...Object.keys(toJsonSchema(tool.input).properties ?? {})];
  const editable = intersectEditable(fields, ...policies);
  return editable.length > 0 ? editable : undefined;
}

/**
 * `project()` cannot check a rule that depends on the call or on the tenant. A request that nobody could approve would
 * wait in silence, so the run is shown as blocked instead.
 */
async function requireEnoughApprovers(
  context: OperationContext,
  { tool }: PreparedToolCall,
  key: string,
  rules: SignerRule[],
  escalatedTo: string[] | undefined,
): Promise<void> {
  const requirement = await getSignatureRequirement(context, key, rules);
  const { roles, quorum } = getApproval(tool) ?? {};
  const varies = typeof roles === 'function' || typeof quorum === 'function';
  if (!requirement || !(varies || requirement.approvers.some(({ tenants }) => tenants))) return;
  const eligible = requirement.approvers.filter(
    (approver) => !explainIneligible(approver, { ...requirement, escalatedTo }),
  );
  if (countSigners(eligible) >= getQuorum(rules)) return;
  refuseOperation(
    `This call of ${tool.name} needs ${getQuorum(rules)} of the project's approvers, and ${eligible.length} may sign it. The run goes on when a worker lists more.`,
  );
}

async function isRequiredByPolicy(
  context: OperationContext,
  { request: { tool: frozen }, tool, args }: PreparedToolCall,
): Promise<boolean> {
  const approval = getApproval(tool);
  if (frozen.approval?.asks === 'always') return true;
  if (!approval?.when) return approval !== undefined || frozen.approval !== undefined;
  const limit = { timeoutMs: frozen.timeoutMs, what: `The approval.when of ${tool.name}` };
  const run = await context.loadRunFacts();
  const answer: unknown = await withTimeout(context.signals.interrupted, limit, async () =>
    approval.when?.(await args.parse(), { run }),
  );
  // Only `false` skips the approval. A function that forgets to return does not.
  return answer !== false;
}
