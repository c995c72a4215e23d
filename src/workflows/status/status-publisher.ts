// Copies a workflow's status to where Temporal shows it without a query: the Web UI's current details, and, for a root,
// the memo and the search attributes. A change to when the last two are written breaks the replay of existing
// histories.

import { setCurrentDetails, upsertMemo } from '@temporalio/workflow';
import type { RunMemo, RunStatus, WaitKind } from '../../protocol/run-types.js';
import type { WorkflowContext } from '../run/scope.js';
import { renderCurrentDetails } from './current-details.js';
import { SearchAttributeWriter } from './search-attribute-writer.js';

const MAX_LISTED_ITEMS = 20;

export class StatusPublisher {
  /** The status has changed since it was last published. */
  isStale = false;
  readonly searchAttributes: SearchAttributeWriter;
  #memoFingerprint = '';

  constructor(
    private readonly run: WorkflowContext,
    private readonly getStatus: () => RunStatus,
  ) {
    this.searchAttributes = new SearchAttributeWriter(run, getStatus);
  }

  publish(report?: string): void {
    this.isStale = false;
    const status = this.getStatus();
    const stages = [...new Set(status.stage)].slice(0, MAX_LISTED_ITEMS);
    const isChild = this.run.args.parent !== undefined;
    setCurrentDetails(renderCurrentDetails(status, stages, isChild));
    if (isChild) return;

    const memo = buildMemo(status, stages, this.run.info.store);
    // With `task`, writing each stage would cost more Actions than the work itself. The memo has it only during waits.
    const { savesActions, granularity } = this.run.info;
    this.searchAttributes.setValues(savesActions && granularity === 'task' ? memo.stage : stages, memo.waiting);
    // Each write of the memo is a history event, so a change in usage or stage alone does not cause one.
    const fingerprint = JSON.stringify([memo.status, memo.store, memo.pending, memo.waiting]);
    if (fingerprint === this.#memoFingerprint) return;
    upsertMemo({ evercrew: { ...memo, report } });
    this.run.taskBoundaries.countUpsert();
    this.#memoFingerprint = fingerprint;
  }
}

function listWaitKinds({ pending, notices }: RunStatus): WaitKind[] {
  return [...new Set([...pending, ...notices].map(({ kind }) => kind).filter((kind) => kind !== 'retrying'))].sort();
}

function buildMemo(runStatus: RunStatus, stages: string[], store: string): RunMemo {
  const { status, usage, cost, outcome, error, tenant } = runStatus;
  const waiting = listWaitKinds(runStatus);
  const stage = waiting.length > 0 ? stages : [];
  const pending = runStatus.pending
    .slice(0, MAX_LISTED_ITEMS)
    .map(({ id, kind, digest, source, options, tool, expiresAt }) => ({
      id,
      kind,
      digest,
      source,
      options,
      tool,
      expiresAt,
    }));
  return { status, usage, cost, outcome, error, tenant, store: store || undefined, waiting, stage, pending };
}
