// How an operation asks a person something. It stores the request as an `asked` record and suspends. The root workflow
// opens the request, takes the decision, and stores the settlement through `settleWait`. The waiting workflow then
// calls the operation again. The operation trusts only the settlement in the store and never the workflow, so neither
// a forged signal nor a reset can approve a call.

import type { z } from 'zod';
import { toJsonSchema } from '../../define/schema/zod-schemas.js';
import type { Json, JsonObject } from '../../json/json.js';
import type { RequestSpec, SignerRule, StoredRequest } from '../../protocol/requests.js';
import { previewStored } from '../../protocol/stored-value.js';
import { computeRequestDigest } from '../../security/approvals/request-digest.js';
import { countRequiredSignatures } from '../../security/approvals/signing-policy.js';
import type { RecordKinds } from '../../store/records.js';
import type { Store } from '../../store/store.js';
import { truncate } from '../../text.js';
import { type OperationContext, OperationSuspended } from '../operation-context.js';
import { addEditRule, getSignatureRequirement, listVotes, selectAgreeing } from './votes.js';

const MAX_INLINE_CHARACTERS = 8000;

type RequestContent = Omit<RequestSpec, 'key' | 'source' | 'digest'>;
export type VerifiedSettlement = RecordKinds['settlement'] & { signatures?: string[] };

interface SettlementOptions extends Partial<Omit<StoredRequest, 'spec'>> {
  /** The request's logical identity. Asking again under the same key finds the same request. */
  key: string;
  /** Called only the first time. */
  createRequest(): Promise<RequestContent>;
  /** The rule for the call as an approver has changed it. It applies as well as `rules`. */
  findRuleForEdit?(changes: JsonObject): Promise<SignerRule>;
}

/** Returns the request's settlement, or suspends the operation until there is one. */
export async function requireSettlement(
  context: OperationContext,
  { key: firstKey, createRequest, findRuleForEdit, rules = [], ...details }: SettlementOptions,
): Promise<VerifiedSettlement> {
  const { store, call } = context;
  // A settlement is final. If its signatures no longer suffice, as when a key was revoked, a new round asks again.
  for (let round = 1; ; round++) {
    const key = getRoundKey(firstKey, round);
    const stored =
      (await store.records.get('asked', key)) ??
      (await store.records.putOnce('asked', key, call.run.key, {
        spec: { key, source: call.source, ...(await addDigest(context, await createRequest())) },
        rules,
        ...details,
      }));
    const { spec } = stored;
    const settlement = await store.records.get('settlement', key);
    if (!settlement) throw new OperationSuspended({ ask: spec });
    // Nobody answered a moot request. It was closed when its call seemed to have ended, and that call is in doubt again.
    if (spec.kind === 'outcome_unknown' && !settlement.expired && settlement.decision === 'moot') continue;
    if (settlement.expired) return settlement;
    const requirement = await getSignatureRequirement(context, key, rules);
    if (!requirement) return settlement;

    if (settlement.args && findRuleForEdit)
      requirement.rules = addEditRule(rules, await findRuleForEdit(settlement.args), stored);
    const target = { key, request: settlement.request, digest: spec.digest, proposedArgs: stored.call?.args.normal };
    const votes = selectAgreeing(await listVotes(context, requirement, target, settlement.decision), settlement.args);
    if (votes.length >= countRequiredSignatures(requirement, settlement.decision))
      return { ...settlement, by: votes.map(({ name }) => name), signatures: votes.map(({ signature }) => signature) };
  }
}

/** The settlement of the last round that has one. Its signatures are not verified. */
export async function findLatestSettlement(store: Store, key: string): Promise<RecordKinds['settlement'] | undefined> {
  let latest: RecordKinds['settlement'] | undefined;
  for (let round = 1; ; round++) {
    const settlement = await store.records.get('settlement', getRoundKey(key, round));
    if (!settlement) return latest;
    latest = settlement;
  }
}

function getRoundKey(firstKey: string, round: number): string {
  return round === 1 ? firstKey : `${firstKey}~${round}`;
}

/** What a request shows. If that is too long for history, it shows a preview and names an artifact with all of it. */
export async function formatRequestBody(
  store: Store,
  message: string,
  args?: Json,
): Promise<Pick<RequestSpec, 'message' | 'args' | 'artifact'>> {
  if (message.length + JSON.stringify(args ?? null).length <= MAX_INLINE_CHARACTERS) return { message, args };
  const preview = args === undefined ? undefined : previewStored(await store.artifacts.offload(args));
  return {
    message: truncate(message, MAX_INLINE_CHARACTERS / 2),
    args: preview,
    artifact: await store.artifacts.put({ message, args }),
  };
}

/** A form can be built from a request's schema. One that is too long for history is left out. */
export function formatRequestSchema(schema: z.ZodType): JsonObject | undefined {
  const jsonSchema = toJsonSchema(schema);
  return JSON.stringify(jsonSchema).length <= MAX_INLINE_CHARACTERS ? jsonSchema : undefined;
}

/** The digest covers the full message and arguments, not their previews. */
async function addDigest(
  { store, call }: OperationContext,
  content: RequestContent,
): Promise<RequestContent & { digest: string }> {
  const fullBody = content.artifact
    ? await store.artifacts.get<Pick<RequestContent, 'message' | 'args'>>(content.artifact)
    : {};
  return { ...content, digest: computeRequestDigest({ ...content, ...fullBody }, call.run.tenant) };
}
