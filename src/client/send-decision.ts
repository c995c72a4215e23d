// Sends a person's decision on a request: checks it, signs it if there is a key, signals the run, and waits for the
// run's verdict. The decision carries the request's digest, so it can apply only to what the person was shown.
import { randomUUID } from 'node:crypto';
import { z } from 'zod';
import { EvercrewError } from '../errors.js';
import { isRecord } from '../json/json.js';
import { toStrictJson } from '../json/strict-json.js';
import { type Decision, MAX_NAME_LENGTH, matchOption, type PendingRequest } from '../protocol/requests.js';
import { matchesOwnDigest } from '../security/approvals/request-digest.js';
import { type SignedStatement, signStatement } from '../security/approvals/signatures.js';
import { parsePrivateKey } from '../security/approvals/signing-keys.js';
import { quoteNames } from '../text.js';
import { awaitVerdict } from './await-verdict.js';
import type { ClientContext } from './client-context.js';
import { describeRun, fetchRunOwner, type RunDescription } from './describe-run.js';
import { checkPayloadSize } from './input-limits.js';
import { type Delivery, signalRun, toDelivery } from './send-signal.js';

/** The options of `run.approve()`, `run.reject()` and `run.answer()`. */
export interface DecisionOptions {
  /** A comment of up to 64 KB. An agent whose call is rejected sees it, and a feedback step receives it. */
  comment?: string;
  /**
   * Any JSON. When an unknown outcome is answered with `done`, the data becomes the tool's result. Only `args` can change
   * a call: the run refuses an `approve` or `retry` whose data contradicts an argument.
   */
  data?: unknown;
  /** With an approval: the arguments to change, and their new values. They must be among the request's `editable`. */
  args?: Record<string, unknown>;
  /** The name of whoever decides. It is recorded as claimed, unless the decision is signed. */
  by?: string;
  /** An approver's private key, in PEM form. Default: the client's. */
  approverKey?: string;
  /** A signature that was made elsewhere, such as in a hardware token. */
  signature?: string;
}

const decisionOptionsSchema = z
  .strictObject({
    comment: z.string(),
    data: z.unknown(),
    args: z.record(z.string(), z.unknown()),
    by: z.string().min(1).max(MAX_NAME_LENGTH),
    approverKey: z.string(),
    signature: z.string(),
  })
  .partial();

/** Throws unless the request offers the decision. A feedback request would take "approve" for free text and route on it. */
export function requireOption(request: PendingRequest, decision: 'approve' | 'reject'): void {
  checkRequest(request);
  // A request that the caller rebuilt from an id and a digest has no kind, so only the run can check the decision.
  if (request.kind === undefined || request.kind === 'approval') return;
  if (decision === 'approve' && request.options.join() === 'approve') return;
  throw new EvercrewError(
    'bad_decision',
    `Request "${request.id}" is not an approval. Use "answer" with ${formatChoices(request)}.`,
  );
}

export function formatChoices({ options, freeText }: PendingRequest): string {
  return `${options.length > 1 ? 'one of ' : ''}${quoteNames(options)}${freeText ? ', or your own words' : ''}`;
}

function checkRequest(request: unknown): void {
  if (isRecord(request) && typeof request.id === 'string' && typeof request.digest === 'string') return;
  throw new EvercrewError('bad_decision', 'Pass the request itself, from run.nextRequest() or run.status().');
}

/** With `sign`, no approver's key is used, not even the client's. */
export async function sendDecision(
  context: ClientContext,
  id: string,
  request: PendingRequest,
  decision: string,
  options: DecisionOptions,
  sign?: (statement: SignedStatement) => string | undefined,
): Promise<Delivery> {
  checkRequest(request);
  if (typeof decision !== 'string' || decision.trim() === '') {
    throw new EvercrewError('bad_decision', 'The answer is empty. Give one of the options of the request.');
  }
  if (!decisionOptionsSchema.safeParse(options).success) {
    throw new EvercrewError(
      'bad_decision',
      `The options of a decision are { comment, data, args, by, approverKey, signature }, and "by" has up to ${MAX_NAME_LENGTH} characters.`,
    );
  }
  const { comment, by, approverKey = context.options.approverKey } = options;
  const data = options.data === undefined ? undefined : toStrictJson(options.data, 'data');
  const args = options.args && toStrictJson(options.args, 'args');
  checkPayloadSize('comment', args, 'edit');
  checkPayloadSize('comment', decision, 'answer');
  checkPayloadSize('comment', comment);
  checkPayloadSize('comment', options.signature, 'signature');
  checkPayloadSize('data', data);

  const nonce = randomUUID();
  const run = await describeRun(context, id);
  const chosen = matchOption(decision, request.options ?? []) ?? decision;
  const unsigned = { request: request.id, digest: request.digest, decision: chosen, comment, data, args };
  const signWithKey = () =>
    approverKey === undefined ? undefined : signDecision(context, run, request, unsigned, approverKey);
  const signature = options.signature ?? (sign ? sign({ run: run.id, ...unsigned }) : await signWithKey());
  const payload: Decision = { ...unsigned, by, signature, nonce };
  await signalRun(context, id, 'decide', payload);

  const outcome = await awaitVerdict(context, run, nonce);
  if (outcome.state !== 'ignored') return toDelivery(context, run, 'decision', outcome);
  throw new EvercrewError('decision_ignored', `The run ignored the decision: ${outcome.reason}`);
}

/** A signature covers only the digest, so the digest is first checked against the request that the signer was shown. */
async function signDecision(
  context: ClientContext,
  run: RunDescription,
  request: PendingRequest,
  decision: Decision,
  key: string,
): Promise<string> {
  const privateKey = parsePrivateKey(key);
  const owner = await fetchRunOwner(context, run);
  if (matchesOwnDigest(request, owner?.tenant)) return signStatement({ run: run.id, ...decision }, privateKey);
  throw new EvercrewError(
    'digest_mismatch',
    `Nothing was signed: what request "${request.id}" shows is not what its digest covers. Read it again while a worker runs, and pass it unchanged.`,
  );
}
