// Checks one decision on an open request: its edit, its data and its signature. The decision then settles the request,
// or counts towards a quorum, or is ignored.

import type { JsonObject } from '../../json/json.js';
import type { OperationResult } from '../../protocol/operations.js';
import type { ReceivedDecision, RequestSpec, SignerRule, StoredRequest } from '../../protocol/requests.js';
import { addTaint } from '../../protocol/stored-value.js';
import { countRequiredSignatures, type SigningRequirement } from '../../security/approvals/signing-policy.js';
import type { OperationContext } from '../operation-context.js';
import { checkEdit } from '../tools/edit-arguments.js';
import { findEditObjection } from './edited-decisions.js';
import { findFeedbackSchema, listFeedbackRules } from './feedback-request.js';
import { parseSignalData } from './parse-signal-data.js';
import { updateRequest } from './save-request.js';
import {
  addEditRule,
  castVote,
  describeSignatures,
  findDecidedChanges,
  getSignatureRequirement,
  listVotes,
  selectAgreeing,
} from './votes.js';

interface DecidedRequest {
  id: string;
  /** As the workflow sent it. */
  spec: RequestSpec;
  /** As the operation that needs the answer stored it. Feedback has no such operation. */
  stored: StoredRequest | undefined;
}

type Evaluation = OperationResult<'settleWait'>;

export async function evaluateDecision(
  context: OperationContext,
  request: DecidedRequest,
  given: ReceivedDecision,
): Promise<Evaluation> {
  const { spec, stored } = request;
  const { decision, comment } = given;
  const changes = findDecidedChanges(decision, stored?.call?.args.normal, given.args);
  const edit = changes && stored && (await checkEdit(context, stored, changes));
  if (edit && 'ignored' in edit) return edit;
  const parsed = await parseSignalData(context, findFeedbackSchema(context, spec), given.data);
  if ('ignored' in parsed) return parsed;

  const requirement = await getRequestRequirement(context, spec, stored, edit?.rule);
  const by = requirement ? await collectSignatures(context, request, requirement, given, changes) : [];
  if (!Array.isArray(by)) return by;
  const data = addTaint(await context.store.artifacts.offload(parsed.data), parsed.taint);
  const claimedBy = requirement ? undefined : given.by;
  return { settlement: { decision, comment, data, at: context.store.clock.now(), by, claimedBy, args: changes } };
}

/** Who must sign a request. `editRule` is the rule for the call as a decision has changed it. */
export async function getRequestRequirement(
  context: OperationContext,
  spec: RequestSpec,
  stored: StoredRequest | undefined,
  editRule?: SignerRule,
): Promise<SigningRequirement | undefined> {
  const rules = stored?.rules ?? (await listFeedbackRules(context, spec));
  const requirement = await getSignatureRequirement(
    context,
    spec.key,
    editRule ? addEditRule(rules, editRule, stored) : rules,
  );
  return requirement && { ...requirement, clearingLabels: Object.keys(spec.feedback?.clears ?? {}) };
}

/** Returns the signers' names if they are enough, and otherwise the answer for the workflow. */
async function collectSignatures(
  context: OperationContext,
  { id, spec, stored }: DecidedRequest,
  requirement: SigningRequirement,
  given: ReceivedDecision,
  changes: JsonObject | undefined,
): Promise<string[] | Evaluation> {
  const { decision } = given;
  const target = {
    key: spec.key,
    request: id,
    digest: (stored?.spec ?? spec).digest,
    proposedArgs: stored?.call?.args.normal,
  };
  const ignored = await castVote(context, requirement, target, given);
  if (ignored !== undefined) return { ignored };
  const votes = [];
  // Format 1 did not check a decision's data for edits, so a stored vote may contain one.
  for (const vote of await listVotes(context, requirement, target, decision))
    if ((await findEditObjection(context.store, spec, { decision, data: vote.data, args: vote.args })) === undefined)
      votes.push(vote);
  const signedBy = selectAgreeing(votes, changes).map(({ name }) => name);
  if (signedBy.length >= countRequiredSignatures(requirement, decision)) return signedBy;
  const signatures = describeSignatures(requirement, votes, changes);
  await updateRequest(context, id, { signatures });
  return { signedBy, signatures };
}
