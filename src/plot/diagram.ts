// The format-independent model of a diagram. `flow-diagram.ts` and `crew-diagram.ts` build one, and the `render-*.ts`
// modules draw it.
import type { StepBody } from '../protocol/flow-plan.js';

export type CardKind = StepBody['kind'] | 'failure' | 'task' | 'budget';

/** How far a run got with a step or task. `diverted` means that the step left by an error, expiry or budget label. */
export type CardProgress = 'done' | 'running' | 'waiting' | 'diverted' | 'failed' | 'skipped' | 'stopped';

/** The label on a card that the plotted run has reached. */
export interface RunBadge {
  progress: CardProgress;
  visits: number;
}

/** The box that stands for a step, a task or a flow's budget. */
export interface Card {
  id: string;
  kind: CardKind;
  /** The kind as a reader sees it, such as "human feedback". */
  caption: string;
  name: string;
  notes: string[];
  /** The step is a fan-out, and is drawn as a stack of cards. */
  stacked?: boolean;
  /** The task may be skipped, and is drawn with a dashed outline. */
  optional?: boolean;
  badge?: RunBadge;
}

/** A small node that is not a step: the kickoff, or an `and` or `or` join. */
export interface Junction {
  id: string;
  kind: 'kickoff' | 'and' | 'or';
  /** The plotted run went through this junction. */
  passed: boolean;
}

export interface Arrow {
  from: string;
  to: string;
  /** `detour` is an error, expiry or budget route. `order` only means "runs after", and carries no output. */
  line: 'plain' | 'detour' | 'order';
  label?: string;
  /** What makes the step emit the label, such as "on expiry". */
  cause?: string;
  /** The arrow leads back to an earlier step. */
  closesLoop?: boolean;
  /** The plotted run followed this arrow. */
  taken: boolean;
}

/** Ids are generated and safe. Every other text may come from a user, so a renderer must escape it. */
export interface Diagram {
  kind: 'flow' | 'crew';
  name: string;
  notes: string[];
  cards: Card[];
  junctions: Junction[];
  arrows: Arrow[];
  /** A run's trail is highlighted, so the parts that the run did not reach are dimmed. */
  hasTrail: boolean;
}

export function formatBadge({ progress, visits }: RunBadge): string {
  return visits > 1 ? `${visits} visits, ${progress}` : progress;
}
