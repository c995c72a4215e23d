// The body of `approve`, `reject` and `answer`. It prints the pending request before it sends the decision, so that
// the person sees what they decide.
import { describeRun } from '../../client/describe-run.js';
import { formatChoices, requireOption } from '../../client/send-decision.js';
import { EvercrewError } from '../../errors.js';
import { isRecord, type JsonObject } from '../../json/json.js';
import type { PendingRequest, Signatures } from '../../protocol/requests.js';
import { quoteNames } from '../../text.js';
import { loadApproverKey } from '../arguments/approver-key.js';
import { parsePairs, readJsonArgument } from '../arguments/parse-values.js';
import type { Session } from '../session.js';
import { formatArguments, formatRequest } from '../views/request-view.js';
import { finishAfterSignal } from './finish-after-signal.js';

export interface DecideOptions {
  request?: string;
  digest?: string;
  comment?: string;
  key?: string;
  signature?: string;
  data?: string;
  set?: string[];
  by?: string;
  yes?: boolean;
}

type DecisionVerb = { verb: 'approve' | 'reject' } | { verb: 'answer'; answer: string };

/** Returns the exit code, which is 2 if the person declines the confirmation prompt. */
export async function decideRequest(
  session: Session,
  id: string,
  choice: DecisionVerb,
  options: DecideOptions,
): Promise<number> {
  const { output } = session;
  const data = options.data === undefined ? undefined : await readJsonArgument('--data', options.data);
  const key = await loadApproverKey(options.key);
  const { run, context } = await session.findRun(id);
  const { ended } = await describeRun(context, id);
  if (ended)
    throw new EvercrewError('run_closed', `Run "${id}" has already ended (${ended}), so there is nothing to decide.`);
  await session.ensureWorker();

  const request = selectRequest(id, (await run.status()).pending, options);
  const decision = choice.verb === 'answer' ? choice.answer : choice.verb;
  requireValidDecision(request, choice);
  if (request.signatures && key === undefined && options.signature === undefined) {
    const message = `Request "${request.id}" takes only signed decisions. Give --key FILE, or set EVERCREW_APPROVER_KEY.`;
    throw new EvercrewError('signature_needed', message);
  }
  const args = options.set && parseEdit(request, options.set);
  for (const line of formatRequest(request)) output.printNote(...line);
  for (const line of args ? [[{ yellow: 'With your changes:' }], ...formatArguments(args)] : [])
    output.printNote(...line);
  if (decision === 'approve' && !options.yes && output.interactive) {
    const { promptForConfirmation } = await import('../terminal/interactive-prompts.js');
    if (!(await promptForConfirmation(session, 'Approve this?'))) {
      output.printNote('Nothing was sent. The request is still open.');
      return 2;
    }
  }

  const { comment, by, signature } = options;
  const { confirmed } = await run.answer(request, decision, { comment, data, args, by, approverKey: key, signature });
  const successMessage = { approve: 'Approved.', reject: 'Rejected.', answer: 'Answered.' }[choice.verb];
  // A request that needs several signatures is still pending after this one.
  const signatures =
    request.signatures && (await run.status()).pending.find((open) => open.id === request.id)?.signatures;
  if (!confirmed) output.print({ yellow: 'Delivered, but not yet confirmed.' });
  else if (signatures) output.print({ yellow: describeSignatures(signatures) });
  else output.print({ green: successMessage });
  output.printJson({ id, request: request.id, decision, confirmed, signatures });
  await finishAfterSignal(session, id);
  return 0;
}

function describeSignatures({ given, needed, edits = [] }: Signatures): string {
  const signers = new Set([...given, ...edits.flatMap(({ by }) => by)]);
  const count = `Signed. It has ${given.length} of the ${needed} signatures that it needs.`;
  return signers.size > given.length
    ? `${count} The signers chose different values, and only signatures for the same values count together.`
    : count;
}

/** A request lacks its schema if that is very long. Each value then gets the type of the argument that it replaces. */
function parseEdit({ id, editable, schema, args }: PendingRequest, pairs: string[]): JsonObject {
  if (!editable)
    throw new EvercrewError('bad_decision', `Request "${id}" cannot be edited. Its tool needs approval.editable.`);
  const types = Object.entries(isRecord(args) ? args : {}).map(([name, value]) => [name, { type: typeof value }]);
  return parsePairs('--set', pairs, schema ?? { properties: Object.fromEntries(types) });
}

function requireValidDecision(request: PendingRequest, choice: DecisionVerb): void {
  if (choice.verb !== 'answer') return requireOption(request, choice.verb);
  if (request.kind !== 'feedback' && !request.options.includes(choice.answer)) {
    throw new EvercrewError('bad_decision', `Request "${request.id}" takes ${formatChoices(request)}.`);
  }
}

/** Returns the pending request that matches `--request` and `--digest`. Throws unless exactly one matches. */
function selectRequest(id: string, pending: PendingRequest[], { request, digest }: DecideOptions): PendingRequest {
  const matching = pending.filter(
    (open) => (request ?? open.id) === open.id && (digest ?? open.digest) === open.digest,
  );
  if (matching[0] && matching.length === 1) return matching[0];
  if (pending.length === 0) throw new EvercrewError('no_request', `Run "${id}" has no pending request now.`);
  if (matching.length === 0) {
    const pendingIds = quoteNames(pending.map((open) => open.id));
    throw new EvercrewError(
      'no_request',
      `Run "${id}" has no such request pending. It has ${pendingIds}; "status" shows them.`,
    );
  }
  const list = matching.map((open) => `\n  ${open.id}  ${open.tool ?? open.kind} (${open.source})`).join('');
  throw new EvercrewError(
    'several_requests',
    `Run "${id}" has ${matching.length} pending requests. Pick one with --request:${list}`,
  );
}
