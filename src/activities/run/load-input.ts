import type { CatalogueEntry } from '../../define/compile/catalogue.js';
import { listInputSchemas, validateRunInput } from '../../define/validate-run-input.js';
import { type Json, toCanonicalJson } from '../../json/json.js';
import { throwFailure } from '../../protocol/failure.js';
import type { FlowPosition, FlowState } from '../../protocol/flow-position.js';
import type { OperationRequest } from '../../protocol/operations.js';
import type { OperationContext } from '../operation-context.js';

/** The input that a workflow works with. Each schema's transforms are applied to the given input exactly once. */
export async function loadInput(
  context: OperationContext,
  entry: CatalogueEntry,
  { input, fork, undo, rows, state }: OperationRequest<'load'>,
  forkPosition: FlowPosition | undefined,
): Promise<Json> {
  const { artifacts, records } = context.store;
  const parsedDigest = (fork ?? undo)?.input;
  if (parsedDigest !== undefined) return artifacts.get(parsedDigest);
  const given = await artifacts.fetch(input);
  // A restart keeps the input that was parsed when the run began. An undo must not depend on the deployed schema.
  if (state || undo) return given ?? null;
  if (rows)
    return Array.isArray(given)
      ? given
      : throwFailure('bad_input', 'A run over rows takes a list of objects as its input.');

  // Format 1 parsed an input again when a parent flow passed it on. The receipts of such an attempt depend on that value.
  const isFromParentFlow =
    input.parsedBy !== undefined && entry.kind === 'flow' && entry.definition.input !== undefined;
  const recorded = isFromParentFlow ? await records.get('defaulted', `${context.call.key}/input`) : undefined;
  if (recorded !== undefined) return recorded as Json;
  const checked = await validateRunInput(entry, given, listInputSchemas(context.project.catalogue, input.parsedBy));
  // A fork's input must suit the deployed schema, but its steps go on with the value that the earlier run had.
  if (forkPosition) return (await artifacts.fetch(forkPosition.input)) ?? null;
  return toCanonicalJson(checked) === toCanonicalJson(given) ? checked : pinFirstValue(context, 'input', checked);
}

/** A schema's default may be the date or a random id. Recorded work depends on the first value, so that value is kept. */
export async function pinFirstValue<Value extends Json | FlowState>(
  { store, call }: OperationContext,
  what: string,
  value: Value,
): Promise<Value> {
  return (await store.records.putOnce('defaulted', `${call.key}/${what}`, call.run.key, value)) as Value;
}
