import { condition, workflowInfo } from '@temporalio/workflow';
import { fail } from '../../plan/failure.js';
import type { Run, Snapshot } from './run.js';

/** Far below Temporal's limits, so that a replay after a crash stays quick. */
const HISTORY_EVENTS = 3000;
const HISTORY_BYTES = 10_000_000;
const LARGEST_SNAPSHOT = 1_900_000;
const LAST_CHANCE_EVENTS = 45_000;

/** Waits until history is long, or the parent asks for it; then brings the work to rest and returns its progress. */
export async function untilReadyToContinue(run: Run): Promise<Snapshot> {
  const { gate, journal } = run;
  let limit = { events: run.start.historyLimit ?? HISTORY_EVENTS, bytes: HISTORY_BYTES };
  const isAtRest = (): boolean => gate.busy === 0 && journal.isEmpty;
  for (;;) {
    await condition(
      () => run.parking || workflowInfo().historyLength > limit.events || workflowInfo().historySize > limit.bytes,
    );
    gate.closed = true;
    try {
      do await condition(isAtRest);
      while (!isAtRest());
    } catch (error) {
      gate.closed = false;
      throw error;
    }
    const text = JSON.stringify(run.snapshot());
    // A parked child's progress goes to the store, so its size is no matter.
    if (run.parking || new TextEncoder().encode(text).length <= LARGEST_SNAPSHOT) return JSON.parse(text) as Snapshot;

    gate.closed = false;
    const { historyLength, historySize } = workflowInfo();
    if (historyLength > LAST_CHANCE_EVENTS || historySize > 4 * HISTORY_BYTES) {
      fail(
        'run_too_large',
        'The run has more than 1.9 MB of work in progress, and its history is full. Lower its concurrency.',
      );
    }
    limit = { events: historyLength + HISTORY_EVENTS / 3, bytes: historySize + HISTORY_BYTES / 5 };
  }
}
