// Decides which inputs are untrusted. It takes the stricter of what the run froze when it began and what this worker's
// project declares, so a deploy can add to a run's untrusted inputs and cannot remove any.

import type { CatalogueEntry } from '../../define/compile/catalogue.js';
import { listStepChildren } from '../../define/steps/step-targets.js';
import { getOwn } from '../../json/json.js';
import type { UntrustedSources } from '../../protocol/run-types.js';
import { getTaint, joinTaint, type StoredValue } from '../../protocol/stored-value.js';
import { truncate } from '../../text.js';
import type { OperationContext } from '../operation-context.js';

type Fields = UntrustedSources['inputs'][string];

/** Under `untrusted: true` a field's name is untrusted text too, and may be of any length. */
const MAX_SOURCE_LENGTH = 100;

const nameInputSource = (name: string): string => truncate(`input ${name}`.trim(), MAX_SOURCE_LENGTH);

function mergeUntrustedFields(a: boolean | readonly string[] = false, b: boolean | readonly string[] = false): Fields {
  return a === true || b === true || [...new Set([...(a || []), ...(b || [])])];
}

function getUntrustedFields({ project, call }: OperationContext, owner: string): Fields {
  return mergeUntrustedFields(
    getOwn(call.run.untrusted?.inputs, owner),
    project.catalogue.get(owner)?.definition.untrusted,
  );
}

/** The taint of the named input fields: what the input arrived with, and what its flow or crew declares untrusted. */
export function getInputTaint(
  context: OperationContext,
  owner: string,
  input: StoredValue | undefined,
  names: readonly string[],
): string[] {
  const fields = getUntrustedFields(context, owner);
  const declared = names.filter((name) => fields === true || fields.includes(name));
  return joinTaint(names.length > 0 ? getTaint(input) : [], declared.map(nameInputSource));
}

/** The taint of the field names themselves. A name that `untrusted` lists is trusted, because the author wrote it. */
export function getInputNamesTaint(
  context: OperationContext,
  owner: string,
  input: StoredValue | undefined,
  names: readonly string[],
): string[] {
  if (names.length === 0) return [];
  return getUntrustedFields(context, owner) === true ? getInputTaint(context, owner, input, names) : getTaint(input);
}

/** Every input that a flow or crew declares untrusted, for a caller that does not know which were read. */
export function getDeclaredTaint(context: OperationContext, owner: string): string[] {
  const fields = getUntrustedFields(context, owner);
  return (fields === true ? [''] : fields).map(nameInputSource);
}

/**
 * Collects what `entry` and the flows and crews within it declare untrusted, and adds it to what was frozen before. The
 * fields that hold untrusted uploads count as declared. The workflow keeps the result. It is undefined if nothing is untrusted.
 */
export function freezeUntrusted(
  { project, call }: OperationContext,
  entry: CatalogueEntry,
  earlier?: UntrustedSources,
  uploadFields: string[] = [],
): UntrustedSources | undefined {
  const inputs = new Map<string, Fields>();
  const messages = new Set<string>();
  const addInputs = (owner: string, fields: boolean | readonly string[] | undefined): void => {
    const joined = mergeUntrustedFields(inputs.get(owner), fields);
    if (joined === true || joined.length > 0) inputs.set(owner, joined);
  };
  for (const frozen of [call.run.untrusted, earlier]) {
    for (const [owner, fields] of Object.entries(frozen?.inputs ?? {})) addInputs(owner, fields);
    for (const message of frozen?.messages ?? []) messages.add(message);
  }
  addInputs(entry.definition.name, uploadFields);

  // The loop also visits the entries that it adds to the set.
  const entries = new Set([entry]);
  for (const { kind, definition } of entries) {
    addInputs(definition.name, definition.untrusted);
    for (const step of kind === 'flow' ? definition.steps : []) {
      if (step.method === 'receive' && step.untrusted) messages.add(`${definition.name}/${step.name}`);
      for (const child of listStepChildren(step)) {
        const childEntry = project.catalogue.get(child.name);
        if (childEntry) entries.add(childEntry);
      }
    }
  }
  return inputs.size + messages.size > 0 ? { inputs: Object.fromEntries(inputs), messages: [...messages] } : undefined;
}
