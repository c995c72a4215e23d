// Pure queries over the graph of a flow's plan: what triggers a step, which labels it emits, and what follows it.

import type { FlowPlan, StepPlan, TriggerCondition } from './flow-plan.js';

function listLeaves(condition: TriggerCondition | undefined): ({ step: string } | { label: string })[] {
  if (condition === undefined) return [];
  if ('or' in condition) return condition.or.flatMap(listLeaves);
  if ('and' in condition) return condition.and.flatMap(listLeaves);
  return [condition];
}

/** Lists the names of the steps and labels that a condition mentions. */
export function listTriggers(condition: TriggerCondition | undefined): string[] {
  return listLeaves(condition).map((leaf) => ('step' in leaf ? leaf.step : leaf.label));
}

export interface StepRoute {
  label: string;
  /** The step option that names the label, such as `onError`. */
  option: string;
}

/** Lists every label that a step can emit. */
export function listRoutes(step: StepPlan): StepRoute[] {
  const onItemError = 'each' in step ? step.each?.onItemError : undefined;
  const byOption: Record<string, (string | undefined)[]> = {
    emit: 'emit' in step ? step.emit : [],
    onRejected: ['onRejected' in step ? step.onRejected : undefined],
    onExpired: ['onExpired' in step ? step.onExpired : undefined],
    onItemError: [typeof onItemError === 'object' ? onItemError.label : undefined],
    onError: Object.values(step.onError),
    onRepeatedError: [step.onRepeatedError],
    onExhausted: [step.onExhausted],
    onJoinTimeout: [step.onJoinTimeout],
  };
  return Object.entries(byOption).flatMap(([option, labels]) =>
    [...new Set(labels)].flatMap((label) => (label === undefined ? [] : [{ label, option }])),
  );
}

/** Lists the labels that the flow itself emits, and no step: for a spent budget, and for a cancel. */
export function listFlowLabels({ budget, onCancelled }: Pick<FlowPlan, 'budget' | 'onCancelled'>): string[] {
  return [...Object.values(budget?.onExceeded ?? {}), ...(onCancelled === undefined ? [] : [onCancelled])];
}

/** Maps each step name and label to its successors. A step and a label never share a name, so one map holds both. */
export function buildEdges(plan: Pick<FlowPlan, 'steps'>): Map<string, string[]> {
  const edges = new Map<string, string[]>();
  const addEdge = (from: string, to: string): unknown => edges.set(from, [...(edges.get(from) ?? []), to]);
  for (const step of plan.steps) {
    for (const trigger of listTriggers(step.on)) addEdge(trigger, step.name);
    for (const { label } of listRoutes(step)) addEdge(step.name, label);
  }
  return edges;
}

/** Returns the given nodes and all nodes reachable from them. The search stops at a node that fails `shouldFollow`. */
export function findReachable(
  edges: ReadonlyMap<string, readonly string[]>,
  from: Iterable<string>,
  shouldFollow: (node: string) => boolean = () => true,
): Set<string> {
  const found = new Set(from);
  for (const node of found) if (shouldFollow(node)) for (const next of edges.get(node) ?? []) found.add(next);
  return found;
}

/** Describes what a deployed step must have in common with the run's plan before its functions may be called. */
export function describeStepShape(step: StepPlan): string {
  const target = 'crew' in step ? step.crew : 'flow' in step ? step.flow : 'tool' in step ? step.tool.name : undefined;
  const files = step.kind === 'agent' && step.hasFiles ? ' with inputFiles' : '';
  const uses = step.kind === 'code' && step.uses ? ' with uses' : '';
  return `${step.kind} step${files}${uses}${target === undefined ? '' : ` for "${target}"`}${'each' in step && step.each ? ' with each' : ''}`;
}
