import { isRecord, type Json, type JsonObject } from '../../json/json.js';
import type { PendingRequest } from '../../protocol/requests.js';
import type { Session } from '../session.js';
import { escapeHidden, toSingleLine } from '../terminal/safe-text.js';
import type { TextPart } from '../terminal/terminal-output.js';
import { formatLocalTime, formatQuotedBlock } from './format-values.js';

const TITLES = {
  approval: 'Approval needed',
  feedback: 'Feedback needed',
  outcome_unknown: 'Outcome unknown',
  error: 'Held after an error',
};

/** Formats everything that a person needs in order to decide a request. */
export function formatRequest(request: PendingRequest): TextPart[][] {
  const { kind, tool, source, message, args, resource, taint, signatures, editable, schema, escalatedTo, expiresAt } =
    request;
  const formatField = (name: string, value: string | undefined): TextPart[][] =>
    value ? [[{ dim: `  ${name.padEnd(10)}` }, toSingleLine(value)]] : [];
  return [
    [{ yellow: TITLES[kind] }, tool ? { bold: `: ${toSingleLine(tool)}` } : '', { dim: ` (${toSingleLine(source)})` }],
    ...formatQuotedBlock(message),
    ...(args === undefined ? [] : formatArguments(args)),
    ...formatField('acts on', resource && escapeHidden(resource)),
    ...(taint?.length ? [[{ red: `  It derives from untrusted content: ${toSingleLine(taint.join(', '))}` }]] : []),
    ...formatField(
      'signed',
      signatures && `${signatures.given.length} of ${signatures.needed} ${signatures.given.join(', ')}`,
    ),
    ...(signatures?.edits ?? []).flatMap(({ by, args: edit }) => [
      [{ yellow: `  Signed by ${toSingleLine(by.join(', '))} with these changes. To agree, make the same:` }],
      ...formatArguments(edit).map((line) => ['  ', ...line]),
    ]),
    ...formatField('roles', signatures?.roles.join(', ')),
    ...formatField('escalated', escalatedTo && `to ${escalatedTo.join(', ')}`),
    ...formatField('editable', editable?.join(', ')),
    ...formatField('data', kind === 'feedback' && schema ? JSON.stringify(schema) : undefined),
    ...formatField('expires', expiresAt && formatLocalTime(expiresAt)),
    ...formatField('request', request.id),
  ];
}

/** The person must see exactly what they approve, so hidden characters are escaped and nothing is truncated. */
export function formatArguments(args: Json): TextPart[][] {
  return Object.entries(isRecord(args) ? args : { arguments: args }).flatMap(([name, value]): TextPart[][] => {
    const label = { cyan: `  ${escapeHidden(JSON.stringify(name).slice(1, -1))}:` };
    const text = escapeHidden(
      typeof value === 'string' && value.includes('\n') ? value : JSON.stringify(value, null, 2),
    );
    return text.includes('\n') ? [[label], ...formatQuotedBlock(text, '    ')] : [[label, ` ${text}`]];
  });
}

/** Formats the commands that decide a request. Each has `--request`, so that it cannot decide a later request. */
export function formatDecisionCommands(session: Session, runId: string, request: PendingRequest): TextPart[][] {
  const answers = [...request.options, ...(request.freeText ? ['your own words'] : [])];
  const agreements = (request.signatures?.edits ?? []).flatMap(({ args }) => formatAgreement(runId, args));
  const commands =
    request.kind === 'approval'
      ? [...agreements, ['approve', runId], ['reject', runId]]
      : answers.map((answer) => ['answer', runId, answer]);
  const keyFlag = request.signatures && !process.env.EVERCREW_APPROVER_KEY ? ['--key', 'approver.key'] : [];
  const dataFlag =
    request.kind === 'feedback' && request.schema && !('default' in request.schema) ? ['--data', '@data.json'] : [];
  return commands.map((words) => [
    { cyan: `  ${session.formatCommand(...words, '--request', request.id, ...dataFlag, ...keyFlag)}` },
  ]);
}

/** Returns the command that signs the same edit, unless a value could not be pasted back unchanged on one line. */
function formatAgreement(runId: string, edit: JsonObject): string[][] {
  const pairs = Object.entries(edit).map(
    ([name, value]) => `${name}=${typeof value === 'string' ? value : JSON.stringify(value)}`,
  );
  if (pairs.some((pair) => escapeHidden(toSingleLine(pair)) !== pair)) return [];
  return [['approve', runId, ...pairs.flatMap((pair) => ['--set', pair])]];
}
