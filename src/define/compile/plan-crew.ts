// Compiles a crew to its plan: the JSON that workflow code runs from, without prompts or functions.

import type { CrewPlan, TaskPlan } from '../../protocol/crew-plan.js';
import { type Crew, listContextNames } from '../crew-definition.js';
import { DefinitionError } from '../definition-error.js';
import { planBudget } from '../options/budget-options.js';
import { toMs } from '../options/duration.js';
import type { Task } from '../task.js';
import { findCrewProblems } from './check-crew.js';

/** Compiles a crew, or throws one error that lists all its problems. */
export function planCrew(crew: Crew): CrewPlan {
  const problems = [...findCrewProblems(crew)];
  if (problems.length > 0) throw new DefinitionError(problems.map((problem) => `crew "${crew.name}": ${problem}`));
  return {
    kind: 'crew',
    name: crew.name,
    planning: crew.planning ?? false,
    tasks: crew.tasks.map((task, index) => planTask(task, crew.tasks.slice(0, index))),
    budget: planBudget(crew.budget),
    undoOn: crew.undoOn && [...crew.undoOn],
  };
}

function planTask(task: Task, earlier: readonly Task[]): TaskPlan {
  const { humanInput } = task;
  return {
    name: task.name,
    context:
      task.context === undefined && !task.asyncExecution ? earlier.map(({ name }) => name) : listContextNames(task),
    async: task.asyncExecution ?? false,
    conditional: task.condition !== undefined,
    guardrails: (task.guardrails ?? []).map((guardrail) => (typeof guardrail === 'string' ? 'sentence' : 'function')),
    guardrailMaxRetries: task.guardrailMaxRetries ?? 3,
    humanInput: humanInput ? { expiresInMs: humanInput === true ? undefined : toMs(humanInput.expiresIn) } : undefined,
  };
}
