// Lists the crews, flows and tools that a step runs, whether it names one of them or calls them through `uses`.

import type { Agent } from '../agent.js';
import { crew } from '../crew.js';
import type { Crew } from '../crew-definition.js';
import type { FlowDefinition, StepDefinition, UsedDefinition } from '../flow-definition.js';
import { task } from '../task.js';
import type { Tool } from '../tool.js';

const crewsByAgent = new WeakMap<Agent, Crew>();

/** An agent that runs alone becomes a crew with one task, so it needs no workflow code of its own. */
function wrapAgentInCrew(agent: Agent): Crew {
  const createTask = () =>
    task({ name: 'answer', description: '{prompt}', expectedOutput: 'A complete answer.', agent });
  const wrapper = crewsByAgent.get(agent) ?? crew({ name: agent.name, tasks: [createTask()] });
  crewsByAgent.set(agent, wrapper);
  return wrapper;
}

export function toRunnableDefinition(runnable: Exclude<UsedDefinition, Tool>): FlowDefinition | Crew {
  if (runnable.kind === 'flow') return runnable.definition;
  return runnable.kind === 'agent' ? wrapAgentInCrew(runnable) : runnable;
}

export function listUses(step: StepDefinition): readonly UsedDefinition[] {
  return ('uses' in step && step.uses) || [];
}

/** The crews and flows that run as child workflows of this step. */
export function listStepChildren(step: StepDefinition): (FlowDefinition | Crew)[] {
  if (step.method === 'crew') return [step.crew];
  if (step.method === 'flow') return [step.flow.definition];
  return listUses(step).flatMap((used) => (used.kind === 'tool' ? [] : toRunnableDefinition(used)));
}

/** The tools that the step calls itself, and not through an agent. */
export function listStepTools(step: StepDefinition): Tool[] {
  return step.method === 'action' ? [step.tool] : listUses(step).filter((used) => used.kind === 'tool');
}
