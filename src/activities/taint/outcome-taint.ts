// Taint is the list of untrusted sources that a value derives from. Every operation's outcome passes through here. Unless
// the operation is listed below, its outcome gets all the taint of its request, so a new operation is safe by default.

import { isRecord } from '../../json/json.js';
import type { Failure } from '../../protocol/failure.js';
import type { OperationCall, OperationName, OperationRequest } from '../../protocol/operations.js';
import { getRootName } from '../../protocol/run-types.js';
import { addTaint, joinTaint, type StoredValue } from '../../protocol/stored-value.js';
import type { OperationContext } from '../operation-context.js';
import { getDeclaredTaint } from './untrusted-inputs.js';

/** These operations taint each part of their result themselves, by the fields that the part derives from. */
const SELF_TRACKING_OPERATIONS: OperationName[] = [
  'load',
  'step',
  'merge',
  'migrate',
  'upgrade',
  'kickoff',
  'guardrail',
  'openConversation',
  'segment',
  'findSegment',
];
/** These operations return plain JSON that no step or agent is given, or the data of a decision or a message. */
const UNTAINTED_OPERATIONS: OperationName[] = ['stow', 'fetch', 'report', 'openWait', 'findSettlement', 'settleWait'];

/** Adds the taint of the operation's request to every stored value in its result. */
export function taintResult(context: OperationContext, result: unknown): unknown {
  const { operation, request } = context.call;
  if (SELF_TRACKING_OPERATIONS.includes(operation) || UNTAINTED_OPERATIONS.includes(operation)) return result;
  const taint = collectTaint(request);
  return taint.length === 0 ? result : addTaintDeep(result, taint);
}

/**
 * Adds the taint of everything that the failure's code and message could quote. Only a step's failure can have less,
 * because it already lists what the step's function had read.
 */
export function taintFailure(context: OperationContext, failure: Failure): Failure {
  const { operation, request } = context.call;
  const isExact = operation === 'step' && failure.taint !== undefined;
  const taint = isExact
    ? joinTaint(failure.taint)
    : joinTaint(failure.taint, collectTaint(request), listOwnSources(context));
  return { ...failure, taint: taint.length > 0 ? taint : undefined };
}

/** The untrusted sources that an operation reads by itself, and that its request therefore does not list. */
function listOwnSources(context: OperationContext): string[] {
  const { call } = context;
  if (callsOperation('tool', call)) return call.request.tool.untrusted ? [`tool ${call.request.tool.name}`] : [];
  const owners = [findInputOwner(call.request), call.operation === 'step' ? getRootName(call) : undefined];
  return owners.flatMap((owner) => (owner === undefined ? [] : getDeclaredTaint(context, owner)));
}

function callsOperation<Name extends OperationName>(name: Name, call: OperationCall): call is OperationCall<Name> {
  return call.operation === name;
}

/** The flow or crew whose input a request holds, if it holds one. */
function findInputOwner(request: OperationRequest<OperationName>): string | undefined {
  const { brief, seat, input, inputs }: Record<string, unknown> = { ...request };
  if (!(input ?? inputs ?? (isRecord(brief) ? brief.inputs : undefined))) return undefined;
  const { flow, crew, name }: Record<string, unknown> = isRecord(seat) ? seat : { ...request };
  return [flow, crew, name].find((owner) => typeof owner === 'string');
}

const STORED_KEYS = ['value', 'artifact', 'bytes', 'preview', 'fields', 'taint', 'parsedBy'];

function isStored(node: Record<string, unknown>): node is StoredValue & Record<string, unknown> {
  const keys = Object.keys(node);
  return keys.length > 0 && keys.every((key) => STORED_KEYS.includes(key));
}

/** The taint of every stored value and failure in a request. */
export function collectTaint(node: unknown): string[] {
  if (Array.isArray(node)) return joinTaint(node.flatMap(collectTaint));
  if (!isRecord(node)) return [];
  const sources = Array.isArray(node.taint) ? node.taint.filter((source) => typeof source === 'string') : [];
  // A state field may be named `value` or `taint`, so the record of fields must not be mistaken for a stored value.
  if (isRecord(node.fields))
    return joinTaint(sources, collectTaint(Object.values({ ...node, fields: Object.values(node.fields) })));
  return isStored(node) ? sources : joinTaint(sources, collectTaint(Object.values(node)));
}

function addTaintDeep(node: unknown, taint: string[]): unknown {
  if (Array.isArray(node)) return node.map((entry) => addTaintDeep(entry, taint));
  if (!isRecord(node)) return node;
  if (isStored(node)) return addTaint(node, taint);
  return Object.fromEntries(Object.entries(node).map(([name, entry]) => [name, addTaintDeep(entry, taint)]));
}
