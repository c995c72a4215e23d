// Keeps a root workflow's search attributes up to date, so that runs can be listed by flow, tenant, stage and what they
// wait for. The attributes are optional: in a namespace that lacks them, nothing is written.

import { condition, scheduleLocalActivity, upsertSearchAttributes, workflowInfo } from '@temporalio/workflow';
import type { RunStatus, WaitKind } from '../../protocol/run-types.js';
import {
  SEARCH_ATTRIBUTE_MODE_ACTIVITY,
  type SearchAttributeMode,
  type SearchAttributeName,
} from '../../protocol/search-attributes.js';
import type { WorkflowContext } from '../run/scope.js';

/** Each write costs a history event and an index update, so a change of stage alone is written after this delay. */
const STAGE_DELAY_MS = 5000;
/** Temporal's SQL index has room for 255 characters. */
const MAX_TENANT_LENGTH = 200;
/** Temporal terminates a workflow that writes a value of over 2 KB, and a character may take three bytes. */
const MAX_STAGE_CHARACTERS = 600;

export class SearchAttributeWriter {
  #enabled = false;
  #closed = false;
  #stage: string[] = [];
  #waiting: string[] = [];
  #written = { stage: '', waiting: '' };
  #writing: Promise<void> | undefined;
  /** The mode that an operation has reported, and the length of history at the start of its workflow task. */
  #reported: { mode: SearchAttributeMode; historyLength: number } | undefined;
  #isStageDue = false;
  #lastLongStageAt = Number.NEGATIVE_INFINITY;

  constructor(
    private readonly run: WorkflowContext,
    private readonly getIdentity: () => Pick<RunStatus, 'name' | 'tenant'>,
  ) {}

  get isEnabled(): boolean {
    return this.#enabled;
  }

  noteMode(mode: SearchAttributeMode): void {
    this.#reported = { mode, historyLength: workflowInfo().historyLength };
  }

  /** Writing the stage now saves the timer of the delay. It is still written at most once in each delay. */
  expectLongStage(): void {
    if (this.#stage.join() === this.#written.stage || Date.now() < this.#lastLongStageAt + STAGE_DELAY_MS) return;
    this.#isStageDue = true;
    this.#lastLongStageAt = Date.now();
  }

  setValues(stages: string[], waitKinds: WaitKind[]): void {
    let remaining = MAX_STAGE_CHARACTERS;
    // In JSON, each name also takes two quotes and a comma.
    this.#stage = stages.filter(({ length }) => (remaining -= length + 3) >= 0);
    this.#waiting = waitKinds;
  }

  /** Writes each change until `close` is called. Without `knownMode`, it first asks a worker which attributes exist. */
  async writeUntilClosed(knownMode?: SearchAttributeMode): Promise<void> {
    const mode = knownMode ?? (await this.#fetchMode());
    if (mode === 'none' || this.#closed) return;
    this.#enabled = true;
    this.#upsert(mode);
    const isUrgent = (): boolean => this.#closed || this.#isStageDue || this.#waiting.join() !== this.#written.waiting;
    const isStale = (): boolean => isUrgent() || this.#stage.join() !== this.#written.stage;
    for (;;) {
      await condition(isStale);
      if (!isUrgent()) await condition(isUrgent, STAGE_DELAY_MS, { summary: 'search attributes' });
      if (this.#closed) return;
      if (isStale()) await (this.#writing = this.#refresh());
    }
  }

  /** Clears the stage and the waits, since a run that has ended has neither. */
  async close(): Promise<void> {
    this.#closed = true;
    if (!this.#enabled) return;
    await this.#writing;
    if (this.#written.stage || this.#written.waiting) await this.#refresh();
  }

  async #refresh(): Promise<void> {
    const reported = this.#reported?.historyLength === workflowInfo().historyLength ? this.#reported : undefined;
    this.#upsert(reported?.mode ?? (await this.#fetchMode()));
  }

  /**
   * The mode is fetched or reported before every write, in the same workflow task. If the attributes have been removed from the
   * namespace meanwhile, the server fails that task, and the task's next attempt fetches the new mode.
   */
  #fetchMode(): Promise<SearchAttributeMode> {
    const options = { startToCloseTimeout: '1m', retry: { maximumAttempts: 1 } } as const;
    this.run.taskBoundaries.beforeLocalActivity();
    return this.run.drainGate.runNow(() =>
      scheduleLocalActivity<SearchAttributeMode>(SEARCH_ATTRIBUTE_MODE_ACTIVITY, [], options).catch(() => 'none'),
    );
  }

  #upsert(mode: SearchAttributeMode): void {
    const [stage, waiting] = this.#closed ? [[], []] : [this.#stage, this.#waiting];
    this.#written = { stage: stage.join(), waiting: waiting.join() };
    this.#isStageDue = false;
    if (mode === 'none') return;
    const { name, tenant } = this.getIdentity();
    upsertSearchAttributes([
      { key: toKeywordKey('EvercrewFlow'), value: name },
      {
        key: toKeywordKey('EvercrewTenant'),
        value: mode === 'all' && tenant && tenant.length <= MAX_TENANT_LENGTH ? tenant : null,
      },
      { key: toKeywordListKey('EvercrewStage'), value: stage.length > 0 ? stage : null },
      { key: toKeywordListKey('EvercrewWaiting'), value: waiting.length > 0 ? waiting : null },
    ]);
    this.run.taskBoundaries.countUpsert();
  }
}

const toKeywordKey = (name: SearchAttributeName) => ({ name, type: 'KEYWORD' }) as const;
const toKeywordListKey = (name: SearchAttributeName) => ({ name, type: 'KEYWORD_LIST' }) as const;
