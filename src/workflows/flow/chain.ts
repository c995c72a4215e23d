// A chain is a run of plain steps and routers of which only one is active at a time. With `granularity: 'task'` it is
// one segment (see `protocol/segments.ts`), so the code below runs on a worker. It ends at any other kind of step and
// at any branch, since only the workflow can order the writes of parallel steps.

import { listTriggers } from '../../protocol/flow-graph.js';
import type { FlowPlan, StepPlan } from '../../protocol/flow-plan.js';
import type { FlowPosition } from '../../protocol/flow-position.js';
import type { SegmentWork } from '../../protocol/segments.js';
import type { Scope } from '../run/scope.js';
import { runVisit } from './run-visit.js';
import { type EngineProgress, VisitRouter } from './visit-router.js';

/** The segment's notes, so the field names are a stored format. The notes of its visit are nested beside them. */
export type ChainNotes = { position: FlowPosition; progress: EngineProgress };

/** Whether this step is plain and can lead to another plain step. A single step gains nothing from a segment. */
export function canBeginChain({ steps }: FlowPlan, step: StepPlan): boolean {
  if (!isPlain(step)) return false;
  const arrivals = [step.name, ...(step.kind === 'router' ? step.emit : [])];
  return steps.some((next) => isPlain(next) && next.on && listTriggers(next.on).some((on) => arrivals.includes(on)));
}

export async function runChain(scope: Scope, { plan, isRoot }: Extract<SegmentWork, { kind: 'chain' }>): Promise<void> {
  const { position, progress } = scope.getNotes<ChainNotes>();
  const router: VisitRouter = new VisitRouter(scope, {
    plan,
    position,
    progress,
    isRoot,
    mayStart: (visit) => router.functions.isOneVisitActive && isPlain(router.getStep(visit)),
    start: (visit) => router.emitStarted(visit),
  });
  for (let [visit] = router.runningVisits; visit; [visit] = router.runningVisits) {
    router.saveCheckpoint(visit.step);
    const visitScope = router.getVisitScope(visit);
    router.finishVisit(visitScope, visit, await runVisit(visitScope, router.createVisitContext(visit)));
  }
}

function isPlain(step: StepPlan): boolean {
  return (step.kind === 'code' && !step.uses) || step.kind === 'router';
}
