// Applies an approver's edit to a call's arguments. The approver signs the values that they see, so the edit is valid
// only if the tool's hooks and schema accept those values and change none of them.

import { describeIssues } from '../../define/schema/zod-schemas.js';
import { getApproval, type Tool } from '../../define/tool.js';
import { getOwn, type Json, type JsonObject } from '../../json/json.js';
import type { PreparedArguments } from '../../protocol/prepared-arguments.js';
import type { SignerRule, StoredRequest } from '../../protocol/requests.js';
import { findChanges, intersectEditable, listDifferentFields } from '../../security/approvals/argument-changes.js';
import { quoteNames, truncate } from '../../text.js';
import { holdUploads } from '../files/find-uploads.js';
import type { OperationContext } from '../operation-context.js';
import { isInterruption, toFailure } from '../user-code/to-failure.js';
import {
  describeParsed,
  resolveToolCall,
  runBeforeToolCallHooks,
  type ToolArguments,
  toToolArguments,
  withPreparationLimit,
} from './prepare-tool-call.js';
import { getArgumentParser, parseCopy, refuseChangedSchema } from './schema-change.js';
import { resolveSignerRule } from './signer-rule.js';

/** Checks an edit when its decision arrives. Returns who must sign the edited call, or why the edit is refused. */
export async function checkEdit(
  context: OperationContext,
  { spec, call }: StoredRequest,
  changes: JsonObject,
): Promise<{ rule: SignerRule } | { ignored: string }> {
  const refuse = (problem: string) => ({ ignored: `The edit was refused, and the request is still open. ${problem}` });
  if (!call) return refuse('This request cannot be edited.');
  const toolCall = await resolveToolCall(context, { by: call.by, tool: call.tool, args: {} });
  const { tool } = toolCall;
  const editable = intersectEditable([], spec.editable, getApproval(tool)?.editable);
  const fixed = Object.keys(changes).find((name) => !editable.includes(name));
  if (fixed !== undefined)
    return refuse(
      `${JSON.stringify(truncate(fixed, 60))} cannot be changed. The editable arguments are ${quoteNames(editable)}.`,
    );
  try {
    const edited = await applyChanges(context, tool, call.args, changes);
    if (typeof edited === 'string') return refuse(`The tool's schema ${edited}.`);
    // A hook may forbid or cap a value, and an edit must not get around that.
    const hooked = await withPreparationLimit(context, tool, (signal) =>
      runBeforeToolCallHooks(context, toolCall, { ...getSchemaInput(call.args), ...changes }, spec.key, signal),
    );
    const overridden = Object.keys(findChanges(hooked, changes) ?? {});
    if (overridden.length > 0) return refuse(`A beforeToolCall hook would change ${quoteNames(overridden)}.`);
    await holdUploads(context, changes);
    return { rule: await resolveSignerRule(context, tool, toToolArguments(context, tool, edited)) };
  } catch (error) {
    if (isInterruption(error) || context.signals.interrupted.aborted) throw error;
    return refuse(toFailure(error).message);
  }
}

/** The arguments of a call whose settlement has these changes. The run waits if a deploy has made them invalid. */
export async function editArguments(
  context: OperationContext,
  tool: Tool,
  { prepared }: ToolArguments,
  changes: JsonObject,
): Promise<ToolArguments> {
  const edited = await applyChanges(context, tool, prepared, changes);
  return typeof edited === 'string' ? refuseChangedSchema(tool, edited) : toToolArguments(context, tool, edited);
}

/** Returns the edited arguments, or words that complete the sentence "The schema ...". */
async function applyChanges(
  context: OperationContext,
  tool: Tool,
  proposed: PreparedArguments,
  changes: JsonObject,
): Promise<PreparedArguments | string> {
  const { parsedBy } = proposed;
  const parser = getArgumentParser(tool, context.project.catalogue, parsedBy);
  const expected = { ...(proposed.normal as JsonObject), ...changes };
  const given = { ...getSchemaInput(proposed), ...changes };
  let different: string[] = [];
  // A default such as a random id comes out differently in a new parse, so the second parse is given the shown value.
  for (let parses = 0; parses < 2; parses++) {
    for (const name of different) if (getOwn(given, name) === undefined) given[name] = getOwn(expected, name) as Json;
    const parsed = await withPreparationLimit(context, tool, () => parseCopy(parser, given));
    if (!parsed.success) return `does not accept the edit (${describeIssues(parsed.error)})`;
    const edited = describeParsed(tool, expected, given, parsed.data);
    different = listDifferentFields(edited.normal as JsonObject, expected);
    if (different.length === 0) return { ...edited, parsedBy };
  }
  return `would give ${quoteNames(different)} another value than the approver sees`;
}

function getSchemaInput({ given, original, normal }: PreparedArguments): JsonObject {
  return (given ?? original ?? normal) as JsonObject;
}
