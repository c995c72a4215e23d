// Works around a bug in Temporal's SDK 1.28 that leaves a history which cannot be replayed.
//
// When a query arrives while a local activity runs, the SDK completes the workflow task early. If neither that task nor
// the one before it has recorded a command, replay merges it with the next task. The results of local activities then
// reach the workflow in different batches than they first did, and parallel steps fail with a nondeterminism error
// after the next restart. So a task that starts a local activity first records a command, unless it or the task before
// it is known to have one.

import { patched, upsertMemo, workflowInfo } from '@temporalio/workflow';
import type { RunArguments, RunInfo } from '../../protocol/run-types.js';

/**
 * Two workflow tasks add six events to history, and the event that wakes the workflow makes seven. With fewer new
 * events than this, not counting commands, the current task directly follows the one that recorded those commands.
 */
const EVENTS_OF_TWO_TASKS = 7;
/** The workflow has started, and its first task has been scheduled and has started. */
const EVENTS_AT_FIRST_TASK = 3;

export class TaskBoundaries {
  /** The latest task known to have commands: the length of history at its start, and how many commands were counted. */
  #lastTaskWithCommands = { historyLength: Number.NEGATIVE_INFINITY, commands: 0 };
  #isPatched: boolean | undefined;

  constructor(private readonly run: { info: RunInfo; args: RunArguments }) {}

  /** Ask this when `load` has returned. A new run's first task has no command until then, and may have been ended. */
  get mayFollowEmptyFirstTask(): boolean {
    const { info, args } = this.run;
    const isNewRun = info.joinsOperations === true && !args.parent && !args.resume;
    return isNewRun && workflowInfo().historyLength > EVENTS_AT_FIRST_TASK;
  }

  /** Call this when an activity is scheduled or a local activity has ended. Other commands need not be counted. */
  countCommand(): void {
    const { historyLength } = workflowInfo();
    if (this.#lastTaskWithCommands.historyLength !== historyLength)
      this.#lastTaskWithCommands = { historyLength, commands: 0 };
    this.#lastTaskWithCommands.commands++;
  }

  /** Call this when the memo or the search attributes are written. Older runs did not count those commands. */
  countUpsert(): void {
    if (this.run.info.savesActions) this.countCommand();
  }

  /** Call this before scheduling a local activity. It records a command if the workflow task needs one. */
  beforeLocalActivity(): void {
    const { info, args } = this.run;
    if (info.joinsOperations) this.#isPatched = true;
    if (this.#isPatched === undefined) {
      // A patch's marker is a row in the Web UI. A new run does without it: it has no parallel steps until `load` has
      // returned the flag, and `mayFollowEmptyFirstTask` keeps them out of a merged task. Older runs have the marker.
      const isNewRun = !args.parent && !args.resume && !workflowInfo().unsafe.isReplaying;
      this.#isPatched = !isNewRun && patched('keep-task-boundaries');
      // The marker is itself a command.
      if (this.#isPatched) this.countCommand();
      return;
    }
    const { historyLength, commands } = this.#lastTaskWithCommands;
    if (!this.#isPatched || workflowInfo().historyLength - historyLength - commands < EVENTS_OF_TWO_TASKS) return;
    // Removing a key that the memo does not have is the cheapest command that changes nothing.
    upsertMemo({ taskBoundary: null });
    this.countCommand();
  }
}
