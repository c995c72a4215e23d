// Compares a recording with that of its rehearsal.

import { diffArrays } from 'diff';
import { type Json, toCanonicalJson } from '../../json/json.js';
import type { RecordedCall, RecordedOutcome, RecordedRequest, Recording } from '../../protocol/recording.js';
import { Queues } from './queues.js';
import { takeEqualCall, toCallKey } from './recorded-calls.js';
import { toRequestKey } from './recorded-signals.js';

/** One thing as it was recorded, and as it came out in the rehearsal. */
export interface Comparison<Value> {
  /** Whether the two agree. */
  isSame: boolean;
  /** The value in the recording. */
  recorded: Value;
  /** The value in the rehearsal. */
  rehearsed: Value;
}

/** An effect as a report names it. */
export type RehearsedEffect = Pick<RecordedCall, 'source' | 'tool' | 'isStep' | 'args'>;

/** How a rehearsal differs from its recording. */
export interface RecordingDifferences {
  /** The status, the `end` step and the code of the error are compared. */
  outcome: Comparison<RecordedOutcome>;
  /** The run's output. */
  output: Comparison<Json>;
  /** The text of each task's output file, by path. */
  files: Comparison<Record<string, string>>;
  /** The calls that change something outside the run, whether or not they succeeded. Their order is not compared. */
  effects: {
    added: RehearsedEffect[];
    dropped: RehearsedEffect[];
    /** The same tool with other arguments. */
    changed: (RehearsedEffect & { recordedArgs?: Json })[];
    unchanged: RehearsedEffect[];
  };
  /** The steps and tasks of both runs, in order. It does not count towards `isSame`. */
  path: { step: string; change?: 'added' | 'dropped' }[];
  /** The requests that only one of the runs put to a person. They do not count towards `isSame`. */
  requests: Record<'added' | 'dropped', Omit<RecordedRequest, 'answer' | 'options'>[]>;
}

/** Beyond this many differing steps, finding the shortest diff takes longer than it is worth. */
const MAX_PATH_EDITS = 2000;

function compare<Value>(
  recorded: Value,
  rehearsed: Value,
  pick: (value: Value) => unknown = (value) => value,
): Comparison<Value> {
  return { isSame: toCanonicalJson(pick(recorded)) === toCanonicalJson(pick(rehearsed)), recorded, rehearsed };
}

export function compareRecordings(recorded: Recording, rehearsed: Recording): RecordingDifferences {
  const toOutcome = ({ status, outcome, error }: Recording): RecordedOutcome => ({ status, outcome, error });
  return {
    outcome: compare(toOutcome(recorded), toOutcome(rehearsed), ({ error, ...ending }) => [ending, error?.code]),
    output: compare(recorded.output, rehearsed.output),
    files: compare(recorded.files, rehearsed.files),
    effects: compareEffects(recorded.calls, rehearsed.calls),
    path: comparePaths(recorded.path, rehearsed.path),
    requests: compareRequests(recorded.requests, rehearsed.requests),
  };
}

function compareEffects(
  recordedCalls: RecordedCall[],
  rehearsedCalls: RecordedCall[],
): RecordingDifferences['effects'] {
  const listEffects = (calls: RecordedCall[]): RecordedCall[] => calls.filter(({ effect }) => effect !== 'read');
  const toEffect = ({ source, tool, isStep, args }: RecordedCall): RehearsedEffect => ({ source, tool, isStep, args });
  const effects: RecordingDifferences['effects'] = { added: [], dropped: [], changed: [], unchanged: [] };
  const byArguments = new Queues(listEffects(recordedCalls).map((call) => [toCallKey(call), call] as const));
  const unmatched: RecordedCall[] = [];
  for (const call of listEffects(rehearsedCalls)) {
    if (takeEqualCall(byArguments, call)) effects.unchanged.push(toEffect(call));
    else unmatched.push(call);
  }
  const byTool = new Queues(byArguments.listRemaining().map((call) => [call.tool, call] as const));
  for (const call of unmatched) {
    const earlier = byTool.take(call.tool, ({ source }) => source === call.source);
    if (earlier) effects.changed.push({ ...toEffect(call), recordedArgs: earlier.args });
    else effects.added.push(toEffect(call));
  }
  return { ...effects, dropped: byTool.listRemaining().map(toEffect) };
}

/** Parallel steps end in any order, so a step counts as changed only if one run has it more often than the other. */
function comparePaths(recorded: string[], rehearsed: string[]): RecordingDifferences['path'] {
  const surplus = new Map<string, number>();
  for (const [steps, count] of [
    [rehearsed, 1],
    [recorded, -1],
  ] as const)
    for (const step of steps) surplus.set(step, (surplus.get(step) ?? 0) + count);
  if ([...surplus.values()].every((count) => count === 0)) return rehearsed.map((step) => ({ step }));
  const parts = diffArrays(recorded, rehearsed, { maxEditLength: MAX_PATH_EDITS }) ?? [
    { value: recorded, added: false, removed: true },
    { value: rehearsed, added: true, removed: false },
  ];
  return parts.flatMap(({ value, added, removed }) =>
    value.flatMap((step): RecordingDifferences['path'] => {
      const sign = Number(added) - Number(removed);
      const left = surplus.get(step) ?? 0;
      if (sign * left <= 0) return removed ? [] : [{ step }];
      surplus.set(step, left - sign);
      return [{ step, change: added ? 'added' : 'dropped' }];
    }),
  );
}

function compareRequests(recorded: RecordedRequest[], rehearsed: RecordedRequest[]): RecordingDifferences['requests'] {
  const toShown = ({ answer: _answer, options: _options, ...request }: RecordedRequest) => request;
  const unasked = new Queues(recorded.map((request) => [toRequestKey(request), request] as const));
  const added = rehearsed.filter((request) => !unasked.take(toRequestKey(request)));
  // A recorded error is replayed as its final outcome, so nobody is asked about it again.
  const dropped = unasked.listRemaining().filter(({ kind }) => kind === 'approval' || kind === 'feedback');
  return { added: added.map(toShown), dropped: dropped.map(toShown) };
}

/** Where a run waits is a part of its outcome, since an open approval is an effect that is about to be made. */
export function hasSameOpenRequests(recorded: Recording, rehearsed: Recording): boolean {
  const listOpen = ({ status, requests }: Recording): string[] =>
    requests
      .filter(({ answer }) => status === 'waiting' && !answer)
      .map(toRequestKey)
      .sort();
  return toCanonicalJson(listOpen(recorded)) === toCanonicalJson(listOpen(rehearsed));
}
