// The plan of a crew, and the records of its finished tasks. History and the store hold these types, so field names are
// fixed.

import type { AgentAnswer } from './conversation-types.js';
import type { BudgetPlan } from './policies.js';
import type { StoredValue } from './stored-value.js';
import type { UndoTrigger } from './undo.js';
import type { Usage } from './usage.js';

export interface TaskPlan {
  name: string;
  /** The names of the tasks whose outputs this task is given, in order. */
  context: string[];
  async: boolean;
  /** Whether the task has a `condition` function. */
  conditional: boolean;
  /** The kind of each guardrail: user code, or a sentence that a model checks. */
  guardrails: ('function' | 'sentence')[];
  guardrailMaxRetries: number;
  humanInput?: { expiresInMs?: number };
}

export interface CrewPlan {
  kind: 'crew';
  name: string;
  planning: boolean;
  tasks: TaskPlan[];
  budget?: BudgetPlan;
  undoOn?: UndoTrigger[];
}

/** A finished task, in the form that history holds. */
export interface TaskRecord extends AgentAnswer {
  name: string;
  agent: string;
  skipped?: boolean;
  /** Model usage by agent role, including coworkers and judges. */
  agents: Record<string, Usage>;
  /** A model's score from 1 to 10, if the run was started with scoring. */
  score?: StoredValue;
  cost?: number;
}

/** A crew's finished tasks, kept in the store so that `replay` can reuse them. */
export interface CrewCheckpoint {
  /** The prefix of the idempotency keys of these tasks. */
  key: string;
  tasks: TaskRecord[];
}
