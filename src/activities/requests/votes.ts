// Signed decisions. When the project lists approvers, each signed decision is stored as a vote, and a request is settled
// once enough votes agree. Votes are verified again whenever they are counted.

import { type Json, type JsonObject, toCanonicalJson } from '../../json/json.js';
import type { Decision, FrozenSignerRule, Signatures, SignerRule, StoredRequest } from '../../protocol/requests.js';
import { findChanges } from '../../security/approvals/argument-changes.js';
import {
  applyRuleDefaults,
  getQuorum,
  identifyApprover,
  type SigningPolicy,
  type SigningRequirement,
  startsEffect,
  type Vote,
} from '../../security/approvals/signing-policy.js';
import type { OperationContext } from '../operation-context.js';

/** The request that a vote is about: its logical key, and the id and digest that a signature covers. */
export interface VoteTarget {
  key: string;
  request: string;
  digest: string;
  /** The arguments that the request shows, if they can be edited. */
  proposedArgs?: Json;
}

/** `changes` holds the arguments to which the vote gives other values than the proposed ones. */
export type CountedVote = Vote & { name: string; changes?: JsonObject };

/** A run keeps the first list of approvers that it meets, so a worker that lists none cannot waive the signatures. */
export async function getFrozenPolicy({ project, store, call }: OperationContext): Promise<SigningPolicy | undefined> {
  const { approvers, approvalDefaults: defaults } = project;
  const frozen = await store.records.get('policy', call.run.key);
  return frozen ?? (approvers && store.records.putOnce('policy', call.run.key, call.run.key, { approvers, defaults }));
}

/** A tool's frozen and deployed rules for signers, each with the project's defaults of its time. Both must be met. */
export async function listSignerRules(
  context: OperationContext,
  frozen?: FrozenSignerRule,
  deployed?: SignerRule,
): Promise<SignerRule[]> {
  return [
    applyRuleDefaults(frozen, (await getFrozenPolicy(context))?.defaults),
    applyRuleDefaults(deployed, context.project.approvalDefaults),
  ];
}

/**
 * An edit needs the higher of the two quorums. Roles that depend on the arguments are those of the call that is made,
 * since nobody may have the roles of both calls.
 */
export function addEditRule(
  rules: SignerRule[],
  editRule: SignerRule,
  stored: StoredRequest | undefined,
): SignerRule[] {
  return [...(stored?.call?.tool.signers?.rolesVary ? rules.map(({ quorum }) => ({ quorum })) : rules), editRule];
}

/** Returns nothing if no signature is needed. The deployed list says which keys count, so that a key can be revoked. */
export async function getSignatureRequirement(
  context: OperationContext,
  key: string,
  rules: SignerRule[],
): Promise<SigningRequirement | undefined> {
  const { project, store, call } = context;
  const frozen = await getFrozenPolicy(context);
  if (!frozen) return undefined;
  const escalatedTo = await store.records.get('escalated', key);
  return { approvers: project.approvers ?? frozen.approvers, rules, tenant: call.run.tenant, escalatedTo };
}

export const getVoteRecordName = (key: string, decision: string, signerId: string): string =>
  JSON.stringify([key, decision, signerId]);

const getVotersRecordName = (key: string, decision: string): string => JSON.stringify([key, decision]);

/** Stores a signed decision in place of the signer's earlier one. If it does not count, the reason is returned. */
export async function castVote(
  { store, call }: OperationContext,
  requirement: SigningRequirement,
  { key, request, digest }: VoteTarget,
  { decision, comment, data, args, signature }: Decision,
): Promise<string | undefined> {
  const statement = { run: call.run.id, request, digest, decision, comment, data, args };
  const approver = identifyApprover(requirement, statement, signature);
  if (typeof approver === 'string') return approver;
  const vote = { comment, data, args, signature: signature as string };
  await store.records.put('vote', getVoteRecordName(key, decision, approver.id), call.run.key, vote);
  if (!approver.signsForCallers) return undefined;
  // The root workflow has a request's decisions evaluated one at a time, so no other write can come in between.
  const name = getVotersRecordName(key, decision);
  await store.records.put('voters', name, call.run.key, [
    ...new Set(await store.records.get('voters', name)).add(approver.id),
  ]);
  return undefined;
}

/** The stored votes for a decision that are valid now. A name has at most one, even if its owner has both a key and a login. */
export async function listVotes(
  { store, call }: OperationContext,
  requirement: SigningRequirement,
  { key, request, digest, proposedArgs }: VoteTarget,
  decision: string,
): Promise<CountedVote[]> {
  const counted: CountedVote[] = [];
  const { approvers } = requirement;
  const hasServer = approvers.some(({ signsForCallers }) => signsForCallers);
  const callers = (hasServer && (await store.records.get('voters', getVotersRecordName(key, decision)))) || [];
  for (const id of [...approvers.map(({ publicKey }) => publicKey), ...callers]) {
    const vote = await store.records.get('vote', getVoteRecordName(key, decision, id));
    if (!vote) continue;
    const { signature, ...signed } = vote;
    const signer = identifyApprover(requirement, { run: call.run.id, request, digest, decision, ...signed }, signature);
    if (typeof signer !== 'string' && signer.id === id && !counted.some(({ name }) => name === signer.name))
      counted.push({ ...vote, name: signer.name, changes: findDecidedChanges(decision, proposedArgs, vote.args) });
  }
  return counted;
}

/** The `args` of a decision that makes no call, such as a rejection, change nothing. */
export function findDecidedChanges(
  decision: string,
  proposedArgs: Json | undefined,
  args: Decision['args'],
): JsonObject | undefined {
  return startsEffect(decision) ? findChanges(proposedArgs, args) : undefined;
}

/** Votes count together only if they lead to the same call. */
export function selectAgreeing(votes: CountedVote[], changes: JsonObject | undefined): CountedVote[] {
  return votes.filter((vote) => toCanonicalJson(vote.changes) === toCanonicalJson(changes));
}

/** `changes` is the version of the call whose signers are shown as given. */
export function describeSignatures(
  { rules }: SigningRequirement,
  votes: CountedVote[],
  changes?: JsonObject,
): Signatures {
  const listSigners = (args: JsonObject | undefined): string[] => selectAgreeing(votes, args).map(({ name }) => name);
  const edits = new Map(votes.flatMap(({ changes: args }) => (args ? [[toCanonicalJson(args), args] as const] : [])));
  return {
    needed: getQuorum(rules),
    roles: [...new Set(rules.flatMap(({ roles = [] }) => roles))],
    given: listSigners(changes),
    edits: edits.size > 0 ? [...edits.values()].map((args) => ({ by: listSigners(args), args })) : undefined,
  };
}
