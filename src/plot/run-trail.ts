// Folds a run's events into its trail: how far the run got with each step or task, and which labels each one emitted.
import type { RunEvent } from '../protocol/run-events.js';
import type { CardProgress, RunBadge } from './diagram.js';

/** What a run did at one step or task. */
export interface StepActivity extends RunBadge {
  /** The step finished at least once, and so triggered its listeners. */
  finished: boolean;
  /** The labels that the step emitted. */
  labels: Set<string>;
}

export interface RunTrail {
  steps: Map<string, StepActivity>;
  /** The labels that were emitted because a budget ran out. */
  overBudget: Set<string>;
  /** Whether the flow's `onCancelled` label was emitted. */
  wasCancelled?: boolean;
}

const WAITING_STEP_KINDS = new Set(['humanFeedback', 'receive', 'sleep']);

/** Builds the trail of one flow or crew. `sources` are the event sources under which it ran, such as `quote/draft`. */
export function buildRunTrail(events: readonly RunEvent[], sources: readonly string[]): RunTrail {
  const trail: RunTrail = { steps: new Map(), overBudget: new Set() };
  const stepsByOpenRequest = new Map<string, string>();
  // Delivery is at least once, so a list may hold an event twice.
  const ordered = [...new Map(events.map((event) => [event.id, event])).values()].sort(
    (first, second) => first.sequence - second.sequence,
  );
  const listUnfinished = (): [string, StepActivity][] =>
    [...trail.steps].filter(([, { progress }]) => progress === 'running' || progress === 'waiting');

  for (const event of ordered) {
    if (event.type === 'request.settled' || event.type === 'request.withdrawn')
      stepsByOpenRequest.delete(event.payload.request);
    if (event.type === 'run.completed' || event.type === 'run.failed' || event.type === 'run.cancelled') {
      for (const [, activity] of listUnfinished()) activity.progress = 'stopped';
    }
    const matchedSource = sources.find((source) => `${event.source}/`.startsWith(`${source}/`));
    if (matchedSource === undefined) continue;
    const [name = '', ...deeper] = event.source.slice(matchedSource.length + 1).split('/');
    if (event.type === 'request.opened') stepsByOpenRequest.set(event.payload.request, name);
    if (event.type === 'flow.overBudget' && name === '') trail.overBudget.add(event.payload.label);
    if (event.type === 'flow.cancelling' && name === '') trail.wasCancelled = true;
    if (name !== '' && deeper.length === 0) recordEvent(trail, name, event);
  }
  const waitingSteps = new Set(stepsByOpenRequest.values());
  for (const [name, activity] of listUnfinished()) if (waitingSteps.has(name)) activity.progress = 'waiting';
  return trail;
}

function recordEvent({ steps }: RunTrail, name: string, event: RunEvent): void {
  const progress = getProgressAfter(event);
  if (progress === undefined) return;
  const activity = steps.get(name) ?? { progress, visits: 0, finished: false, labels: new Set() };
  steps.set(name, activity);
  activity.progress = progress;
  if (event.type === 'step.started' || event.type === 'task.started') activity.visits += 1;
  if (progress === 'done' || progress === 'skipped') activity.finished = true;
  if ('label' in event.payload && event.payload.label !== undefined) activity.labels.add(event.payload.label);
}

function getProgressAfter(event: RunEvent): CardProgress | undefined {
  switch (event.type) {
    case 'step.started':
      return WAITING_STEP_KINDS.has(event.payload.kind) ? 'waiting' : 'running';
    case 'task.started':
      return 'running';
    case 'step.finished':
    case 'task.finished':
      return 'done';
    case 'step.failed':
    case 'step.exhausted':
    case 'step.joinTimedOut':
      return event.payload.label === undefined ? 'failed' : 'diverted';
    case 'task.failed':
      return 'failed';
    case 'task.skipped':
      return 'skipped';
    case 'step.withdrawn':
      return 'stopped';
    default:
      return undefined;
  }
}
