// Refuses a decision that tries to edit a call in a way that would have no effect: with `args` on a request that is not
// editable, or with data that contradicts the arguments. Accepting the decision would make the call unchanged.

import { isRecord, type Json } from '../../json/json.js';
import type { ReceivedDecision, RequestSpec } from '../../protocol/requests.js';
import { fromPreview } from '../../protocol/stored-value.js';
import { findEditedArgument } from '../../security/approvals/edited-arguments.js';
import { startsEffect } from '../../security/approvals/signing-policy.js';
import type { Store } from '../../store/store.js';
import { truncate } from '../../text.js';

const REMEDY = 'A decision cannot change a call, and the request is still open.';
const EDITABLE_REMEDY = 'Only "args" can change a call, and the request is still open.';

/** The call's full arguments. A request holds only a preview of long ones, or for a lost call an artifact reference. */
async function loadRequestArguments(
  { artifacts }: Store,
  { kind, artifact, args }: RequestSpec,
): Promise<Json | undefined> {
  const shown = artifact === undefined ? args : (await artifacts.get<{ args?: Json }>(artifact)).args;
  return kind === 'outcome_unknown' ? artifacts.fetch(fromPreview(shown)) : shown;
}

/** Returns the reason to refuse the decision, if there is one. It goes into an event, so it quotes no value. */
export async function findEditObjection(
  store: Store,
  spec: RequestSpec,
  {
    decision,
    data,
    otherFields,
    args: edit = otherFields?.args ?? undefined,
  }: Omit<ReceivedDecision, 'request' | 'digest'>,
): Promise<string | undefined> {
  if (!startsEffect(decision)) return undefined;
  const remedy = spec.editable ? EDITABLE_REMEDY : REMEDY;
  // An earlier release passed `args` on among the other fields, and no request of its time could be edited.
  if (edit !== undefined && (!spec.editable || otherFields?.args))
    return `The decision has "args", which looks like an edit. ${REMEDY}`;
  if (edit !== undefined && !isRecord(edit)) return '"args" must be an object with the arguments to change.';
  if (data === undefined && otherFields === undefined) return undefined;
  const shown = await loadRequestArguments(store, spec);
  const args = isRecord(shown) ? { ...shown, ...edit } : shown;
  const edited = args === undefined ? undefined : findEditedArgument([data ?? null, otherFields ?? null], args);
  if (edited === undefined) return undefined;
  const stop = spec.kind === 'outcome_unknown' ? 'answer "fail"' : 'reject the call';
  return `Its data gives the argument ${JSON.stringify(truncate(edited, 60))} another value, which looks like an edit. ${remedy} Decide without that field, or ${stop}.`;
}
