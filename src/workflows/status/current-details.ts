// Renders a run's status as the "current details" that Temporal's Web UI shows, including what an approver is asked to
// approve. The details are Markdown, so all text from the run goes into code spans and blocks, where it cannot add
// markup.

import { isRecord, type Json } from '../../json/json.js';
import type { PendingRequest } from '../../protocol/requests.js';
import type { RunStatus } from '../../protocol/run-types.js';
import { truncate } from '../../text.js';

const MAX_ITEMS_IN_DETAILS = 5;
/** The Web UI does not wrap code blocks, so text is wrapped here to the width of its panel. */
const WRAPPED_ROW = /.{1,52}(?: |$)|.{1,52}/gu;

/** Escapes the characters that could hide or reorder text, so that an approver sees what is really there. */
function escapeInvisible(text: string): string {
  return text.replace(/(?![\n\t])[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]/gu, (character) =>
    character
      .split('')
      .map((unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`)
      .join(''),
  );
}

/** Returns a fence that is longer than any run of backticks in the text, so that the text cannot close it. */
function chooseFence(text: string, minLength: number): string {
  return '`'.repeat((text.match(/`+/g) ?? []).reduce((longest, run) => Math.max(longest, run.length + 1), minLength));
}

function toCodeSpan(text: string): string {
  const line = escapeInvisible(truncate(text, 400).replace(/\s+/g, ' '));
  const fence = chooseFence(line, 1);
  return `${fence} ${line} ${fence}`;
}

function toCodeBlock(text: string): string {
  const fence = chooseFence(text, 3);
  return `${fence}\n${escapeInvisible(text)}\n${fence}`;
}

function wrapRows(text: string): string[] {
  return escapeInvisible(text)
    .split('\n')
    .flatMap((line) => line.match(WRAPPED_ROW) ?? ['']);
}

const toWrappedBlock = (text: string): string => toCodeBlock(wrapRows(text).join('\n'));

/** A long value is wrapped with a bar before each row, so that none of its lines can look like another argument. */
function renderArguments(args: Json): string {
  if (!isRecord(args) || Object.keys(args).length === 0) return toWrappedBlock(JSON.stringify(args, null, 2));
  const rows = Object.entries(args).flatMap(([key, value]) => {
    const name = /^\w+$/.test(key) ? key : JSON.stringify(key);
    const oneLine = `${name}: ${JSON.stringify(value)}`;
    if (wrapRows(oneLine).length === 1) return [oneLine];
    const text = typeof value === 'string' ? value : JSON.stringify(value, null, 2);
    return [`${name}:`, ...wrapRows(text).map((row) => `| ${row}`)];
  });
  return toCodeBlock(rows.join('\n'));
}

const HEADINGS = {
  approval: 'Approval needed',
  feedback: 'Feedback needed',
  outcome_unknown: 'Outcome unknown',
  error: 'Held after an error',
};

function renderRequest(request: PendingRequest): string[] {
  const { id, kind, digest, options, tool, args, taint, artifact, signatures, expiresAt } = request;
  const otherOptions = options.slice(1).map(toCodeSpan).join(', ');
  return [
    `**${HEADINGS[kind]}** for ${toCodeSpan(tool ?? request.source)}${expiresAt ? `, until ${expiresAt.slice(0, 19).replace('T', ' ')} UTC` : ''}`,
    kind === 'approval' && args !== undefined ? '' : toWrappedBlock(request.message),
    args === undefined ? '' : renderArguments(args),
    artifact ? 'That is only the beginning. `evercrew status` shows the whole.' : '',
    request.editable ? `To change ${request.editable.map(toCodeSpan).join(', ')}, add the new values as \`args\`.` : '',
    taint?.length ? `It derives from untrusted content: ${taint.map(toCodeSpan).join(', ')}` : '',
    signatures
      ? `It needs ${signatures.needed} signed decisions and has ${signatures.given.length}. Use the command line.`
      : '',
    `Under More Actions, send the signal \`decide\` with this payload${otherOptions && ` (or with the decision ${otherOptions})`}${request.freeText ? '; your own words are taken too' : ''}:`,
    toCodeBlock(JSON.stringify({ request: id, digest, decision: options[0] }, null, 2)),
  ];
}

export function renderCurrentDetails(status: RunStatus, activeStages: string[], isChild: boolean): string {
  const { usage, pending, notices, outcome, error } = status;
  const stages = outcome === undefined ? activeStages : [outcome];
  const ignored = status.signals.filter(({ accepted }) => !accepted).slice(-MAX_ITEMS_IN_DETAILS);
  const usageText = `${usage.modelCalls} model call${usage.modelCalls === 1 ? '' : 's'}, ${usage.inputTokens} tokens in, ${usage.outputTokens} out`;
  return [
    `**${status.status}**${stages.length > 0 ? ` at ${stages.map(toCodeSpan).join(', ')}` : ''} · ${usageText}`,
    isChild ? `Part of run ${toCodeSpan(status.id)}, which takes its decisions.` : '',
    error ? toWrappedBlock(error.message) : '',
    ...pending.slice(0, MAX_ITEMS_IN_DETAILS).flatMap(renderRequest),
    pending.length > MAX_ITEMS_IN_DETAILS
      ? `${pending.length - MAX_ITEMS_IN_DETAILS} more requests are open; the query \`status\` lists them.`
      : '',
    ...notices
      .slice(0, MAX_ITEMS_IN_DETAILS)
      .map(({ source, reason }) => `${toCodeSpan(source)}: ${toCodeSpan(reason)}`),
    ...ignored.map(({ signal, reason }) => `Ignored a \`${signal}\` signal: ${toCodeSpan(reason ?? '')}`),
  ]
    .filter((paragraph) => paragraph !== '')
    .join('\n\n');
}
