// Decides whose signatures count for a request, and how many a decision needs.
import type { Decision, FrozenSignerRule, SignerRule } from '../../protocol/requests.js';
import { quoteNames } from '../../text.js';
import { type SignedStatement, verifyForCaller, verifyStatement } from './signatures.js';

/** One approver's signed decision, which counts towards a quorum. */
export type Vote = Pick<Decision, 'comment' | 'data' | 'args'> & { signature: string };

/** Someone whose signature can decide a request. */
export interface Approver {
  /** The name that receipts and events show. */
  name: string;
  /** The public key that `evercrew keys approver` prints. */
  publicKey: string;
  /** The approver's roles, which are matched against the `roles` of a tool's approval. Default: none. */
  roles?: readonly string[];
  /** The tenants whose requests the approver may decide. Default: those of all runs. */
  tenants?: readonly string[];
  /**
   * Makes this the key of an HTTP server, which signs for the people who have logged in to it. Each counts under their
   * own name, with those of their roles that this entry has too. Default: false.
   */
  signsForCallers?: boolean;
}

/** Whoever made a decision. `id` is their public key, or for a logged-in person the server's key and their name. */
export type Signer = Approver & { id: string };

/** How many people these approvers stand for. */
export function countSigners(approvers: readonly Approver[]): number {
  return approvers.some(({ signsForCallers }) => signsForCallers) ? Number.POSITIVE_INFINITY : approvers.length;
}

/** A project's approvers, and the rule for requests that set none of their own. */
export interface SigningPolicy {
  approvers: readonly Approver[];
  defaults?: SignerRule;
}

/** Who must sign one request. All rules apply at once, so the strictest wins. */
export interface SigningRequirement {
  approvers: readonly Approver[];
  rules: SignerRule[];
  /** The run's tenant. */
  tenant?: string;
  /** The roles that satisfy every rule, because the request has been escalated to them. */
  escalatedTo?: readonly string[];
  /** The feedback labels that clear taint. Like an approval, they let effects happen. */
  clearingLabels?: readonly string[];
}

const EFFECT_STARTING_DECISIONS = ['approve', 'retry'];

export function startsEffect(decision: string): boolean {
  return EFFECT_STARTING_DECISIONS.includes(decision);
}

export function getQuorum(rules: SignerRule[]): number {
  return Math.max(1, ...rules.map(({ quorum = 1 }) => quorum));
}

/** Only a decision that lets an effect happen needs the quorum. One approver is enough to stop an effect. */
export function countRequiredSignatures({ rules, clearingLabels }: SigningRequirement, decision: string): number {
  return startsEffect(decision) || clearingLabels?.includes(decision) ? getQuorum(rules) : 1;
}

export function applyRuleDefaults(rule: FrozenSignerRule | undefined, defaults: SignerRule | undefined): SignerRule {
  return {
    roles: rule?.rolesVary ? undefined : (rule?.roles ?? defaults?.roles),
    quorum: rule?.quorum ?? defaults?.quorum,
  };
}

export function satisfiesRule({ roles: approverRoles = [] }: Approver, { roles }: SignerRule): boolean {
  return roles === undefined || roles.some((role) => approverRoles.includes(role));
}

/** Returns a sentence that says why the approver may not decide, or nothing if they may. */
export function explainIneligible(
  approver: Approver,
  { rules, tenant, escalatedTo = [] }: SigningRequirement,
): string | undefined {
  if (approver.tenants && (tenant === undefined || !approver.tenants.includes(tenant)))
    return `${approver.name} may decide only for other tenants.`;
  if (satisfiesRule(approver, { roles: escalatedTo })) return undefined;
  const unmet = rules.find((rule) => !satisfiesRule(approver, rule));
  return unmet && `${approver.name} has none of the roles that may decide this: ${quoteNames(unmet.roles ?? [])}.`;
}

/** Returns the approver who made the signature, or a sentence that says why the signature does not count. */
export function identifyApprover(
  requirement: SigningRequirement,
  statement: SignedStatement,
  signature: string | undefined,
): Signer | string {
  if (signature === undefined) return 'The project lists approvers, so a decision must be signed. Give it your key.';
  const forCaller = verifyForCaller(statement, signature);
  const publicKey = forCaller?.publicKey ?? verifyStatement(statement, signature);
  if (publicKey === undefined)
    return 'The signature is not valid for this run, request, decision, comment, data and args.';
  const approver = requirement.approvers.find((candidate) => candidate.publicKey === publicKey);
  if (!approver) return `The key ${publicKey} is not that of any of the project's approvers.`;
  if (forCaller && !approver.signsForCallers)
    return `The key of ${approver.name} may not sign for other people. It needs "signsForCallers".`;
  if (!forCaller && approver.signsForCallers)
    return `The key of ${approver.name} signs only for people who have logged in to the HTTP API.`;
  const { name, roles } = forCaller?.caller ?? approver;
  const id = forCaller ? `${publicKey} ${name}` : publicKey;
  const signer = { ...approver, id, name, roles: roles?.filter((role) => approver.roles?.includes(role)) };
  return explainIneligible(signer, requirement) ?? signer;
}
