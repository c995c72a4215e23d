// The plan of a flow: its graph and policies as JSON, without any functions. A run freezes its plan in history, so
// field names are fixed.

import type { BudgetPlan, ReminderPlan, RetryPlan, ToolPlan } from './policies.js';
import type { FeedbackPolicy } from './requests.js';
import type { UndoTrigger } from './undo.js';

/**
 * When a step runs. A join's `rounds` are the labels that restart a loop around the join. The scheduler counts them to
 * tell a late arrival of one round from the first arrival of the next.
 */
export type TriggerCondition =
  | { step: string }
  | { label: string }
  | { or: TriggerCondition[]; rounds: string[] }
  | { and: TriggerCondition[]; rounds: string[] };

export interface FanOutPlan {
  concurrency: number;
  onItemError: 'fail' | 'skip' | { label: string };
}

/** A step that hands its work to a crew, flow, agent or tool. */
interface DelegatingStep {
  /** Whether the step has a `save` function. */
  saves: boolean;
  each?: FanOutPlan;
  /** The endings at which the step's crew or flow, or one below that, cleans up or undoes its effects. */
  compensatesOn?: UndoTrigger[];
}

/** A step that waits for a person or a message. */
interface WaitingStep {
  /** Whether the step has a `save` function. */
  saves: boolean;
  expiresInMs?: number;
  onExpired?: string;
}

/** The part of a step's plan that depends on its kind. */
export type StepBody =
  /** `uses` is set if the function may make calls, and holds the tools among its targets. */
  | ({ kind: 'code'; once: boolean; uses?: ToolPlan[] } & Pick<DelegatingStep, 'compensatesOn'>)
  | { kind: 'router'; emit: string[] }
  | ({ kind: 'crew'; crew: string } & DelegatingStep)
  | ({ kind: 'flow'; flow: string } & DelegatingStep)
  | ({ kind: 'agent'; agent: string; thread?: string; hasFiles?: true } & DelegatingStep)
  | ({ kind: 'action'; tool: ToolPlan; onRejected?: string; onExpired?: string } & DelegatingStep)
  /** `classifies` is set if a model maps a free-text reply to one of the labels in `emit`. */
  | ({
      kind: 'humanFeedback';
      emit: string[];
      classifies: boolean;
      defaultOutcome?: string;
      reminders?: ReminderPlan;
      policy?: FeedbackPolicy;
    } & WaitingStep)
  | ({ kind: 'receive' } & WaitingStep)
  | { kind: 'sleep' }
  /** `outputs` is set if the step has an `output` function. */
  | { kind: 'end'; failed: boolean; restart: boolean; outputs: boolean; undo?: true };

/** The part of a step's plan that all kinds share. */
export interface StepRules {
  name: string;
  on?: TriggerCondition;
  /** Whether the step runs when the flow starts. */
  kickoff: boolean;
  maxAttempts?: number | 'unlimited';
  onExhausted?: string;
  resetOn: string[];
  retry: RetryPlan;
  timeoutMs?: number;
  /** The label to emit for each error code. The key `default` matches every other code. */
  onError: Record<string, string>;
  maxRepeatedErrors?: number;
  onRepeatedError?: string;
  joinTimeoutMs?: number;
  onJoinTimeout?: string;
}

export type StepPlan<Kind extends StepBody['kind'] = StepBody['kind']> = StepRules & Extract<StepBody, { kind: Kind }>;

export interface FlowPlan {
  kind: 'flow';
  name: string;
  steps: StepPlan[];
  /** The state fields that declare a merge function. */
  merges: string[];
  /** The names that `send` may address, in this flow and its sub-flows. */
  receives: string[];
  budget?: BudgetPlan;
  undoOn?: UndoTrigger[];
  /** The label with which the clean-up after a cancel begins. */
  onCancelled?: string;
}
