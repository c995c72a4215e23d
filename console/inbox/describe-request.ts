// Puts a request, and the consequence of each answer to it, into plain words.
import { getOwn, isRecord, type Json } from '../../src/json/json.js';
import type { PrecedingEvent, RequestClosure } from '../../src/protocol/inbox.js';
import type { PendingRequest, RequestKind } from '../../src/protocol/requests.js';
import { truncate } from '../../src/text.js';
import type { Tone } from '../components/alert.js';
import { formatNames, parseStructure, toWords } from '../components/format.js';

export const KINDS: Record<RequestKind, { label: string; tone: Tone }> = {
  approval: { label: 'Approval', tone: 'info' },
  feedback: { label: 'Feedback', tone: 'neutral' },
  outcome_unknown: { label: 'Outcome unknown', tone: 'warning' },
  error: { label: 'Held error', tone: 'danger' },
};

export interface Choice {
  /** Absent for an answer in the person's own words. */
  decision?: string;
  label: string;
  consequence?: string;
}

type Wording = Record<string, [label: string, consequence: string]>;

const UNKNOWN_OUTCOME: Wording = {
  done: ['It happened', 'The call is recorded as done, and the run goes on without making it again.'],
  retry: ['It did not happen: make the call again', 'If it did happen after all, it may now happen twice.'],
  fail: ['Give up', 'The call is not made again, and the run treats it as failed. Whatever it did stays.'],
};
const HELD_ERROR: Wording = {
  retry: ['Try again', 'The work runs again on the code that is deployed now. What had finished is not repeated.'],
  fail: ['Let it fail', 'The error stands, and the run fails.'],
};
const FAILED_UNDO: Wording = {
  retry: ['Try the undo again', 'The undo is called once more.'],
  done: ['It has been reversed by hand', 'The effect is recorded as undone, and nothing is called.'],
  fail: ['Let the effect stand', 'The effect is not reversed. The undo goes on with the others.'],
};
const TASK_REVIEW: Wording = { approve: ['Accept the draft', 'The task ends with this text, and the crew goes on.'] };
const GATE_REVIEW: Wording = {
  pass: ['Pass it on', 'The next agent gets this text, marked as untrusted.'],
  block: ['Block it', 'The text goes no further, and the work that needed it fails.'],
};

const isTaskReview = ({ kind, options, freeText }: PendingRequest): boolean =>
  kind === 'feedback' && freeText === true && options.join() === 'approve';

function findWording(request: PendingRequest): Wording {
  if (request.kind === 'outcome_unknown') return UNKNOWN_OUTCOME;
  if (request.kind === 'error') return request.tool === undefined ? HELD_ERROR : FAILED_UNDO;
  if (isTaskReview(request)) return TASK_REVIEW;
  return request.options.join() === 'pass,block' && request.message.includes('Pass it on, as untrusted')
    ? GATE_REVIEW
    : {};
}

export function listChoices(request: PendingRequest): Choice[] {
  const wording = findWording(request);
  const choices = request.options.map((decision): Choice => {
    const [label, consequence] = getOwn(wording, decision) ?? [toWords(decision)];
    return { decision, label, consequence };
  });
  if (!request.freeText) return choices;
  const ownWords = isTaskReview(request)
    ? { label: 'Ask for changes', consequence: 'The agent revises the draft, and you are asked again.' }
    : {
        label: 'Answer in your own words',
        consequence: choices.length > 0 ? 'The run reads them as one of the options, or takes its default.' : undefined,
      };
  return [...choices, ownWords];
}

export function formatTitle({ kind, tool, source }: PendingRequest): string {
  const subject = toWords(tool?.replace(/^(.*)\.undo$/, 'undo of $1') ?? source.split('/').at(-1) ?? '');
  if (kind === 'outcome_unknown') return `${subject} was cut off`;
  return kind === 'error' ? `${subject} failed` : subject;
}

/** Leaves out Evercrew's own instructions on how to answer, for which the page has controls. */
export function formatMessage({ kind, tool, message }: PendingRequest): string {
  if (kind === 'feedback') return message;
  if (kind === 'approval') return message.replace(`Approve this call of ${tool}? `, '');
  return message.replace(/\n(Check the service, then answer|Mend the cause, then answer|Answer) "[^\n]*$/, '');
}

/**
 * A feedback request ends with the state fields that it shows, as JSON. They read better as values, provided that those
 * say exactly what the text said.
 */
export function splitShownFields(message: string): { text: string; fields: [name: string, value: Json][] } {
  const sections = message.split('\n\n');
  const fields: [string, Json][] = [];
  while (sections.length > 1) {
    const [, name, json = ''] = /^([^\n]+):\n([[{].*)$/s.exec(sections.at(-1) ?? '') ?? [];
    const value = parseStructure(json);
    if (name === undefined || value === undefined || JSON.stringify(value, null, 2) !== json) break;
    fields.unshift([name, value]);
    sections.pop();
  }
  return { text: sections.join('\n\n'), fields };
}

/** One line by which to tell a request from its neighbours in the list. */
export function formatSummary(request: PendingRequest): string {
  const format = ([name, value]: [string, Json | undefined]): string =>
    `${name}: ${truncate(typeof value === 'string' ? value : JSON.stringify(value), 60)}`;
  // An amount is what an approver looks for first, and the line is too short for everything.
  const fields = Object.entries(isRecord(request.args) ? request.args : {})
    .toSorted(([, a], [, b]) => Number(typeof b === 'number') - Number(typeof a === 'number'))
    .slice(0, 6);
  return truncate(fields.map(format).join(' · ') || formatMessage(request), 200).replace(/\s+/g, ' ');
}

export function describeClosure(request: PendingRequest, { decision, by, args }: RequestClosure): [Tone, string] {
  if (decision === undefined)
    return ['neutral', 'This request was withdrawn, because its step or its run has stopped.'];
  if (decision === 'expired') return ['neutral', 'This request expired before anyone decided it.'];
  if (decision === 'moot') return ['neutral', 'The outcome has become known, so no decision is needed.'];
  const who = by.length > 0 ? formatNames(by) : 'someone';
  if (request.kind === 'approval')
    return decision === 'approve'
      ? ['success', `Approved by ${who}${args ? ', with changes' : ''}.`]
      : ['neutral', `Rejected by ${who}.`];
  const choice = listChoices(request).find((option) => option.decision === decision);
  return ['success', `Answered by ${who}: ${choice?.label ?? decision}`];
}

export function describePreceding({ type, name, outcome, by = [] }: PrecedingEvent): string {
  const route = outcome === undefined ? '' : `, and led to “${outcome}”`;
  const sentences: Partial<Record<PrecedingEvent['type'], string>> = {
    'run.started': `A run of “${name}” began`,
    'message.received': 'A message arrived',
    'step.finished': `The step “${name}” finished${route}`,
    'step.failed': `The step “${name}” failed${route}`,
    'task.finished': `The task “${name}” finished`,
    'agent.turn': `${name} took a turn`,
    'tool.finished': `The tool “${name}” was called`,
    'tool.failed': `A call of “${name}” failed`,
    'request.settled': `“${name}” was settled as “${outcome}”${by.length > 0 ? ` by ${formatNames(by)}` : ''}`,
  };
  return sentences[type] ?? name;
}
