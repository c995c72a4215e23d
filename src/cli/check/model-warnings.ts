import type { Agent } from '../../define/agent.js';
import type { Crew } from '../../define/crew-definition.js';
import { listCrewMembers } from '../../define/crew-definition.js';
import type { StepDefinition } from '../../define/flow-definition.js';
import type { LlmOption } from '../../define/options/llm-option.js';
import type { Project } from '../../define/project.js';
import type { Llm } from '../../models/model-types.js';
import { MODEL_PROVIDERS } from '../../models/providers.js';
import { findProvider } from '../../models/resolve-model.js';
import { quoteNames } from '../../text.js';

/** Warns about unknown providers. A misspelt one would otherwise fail only when a run reaches that agent. */
export function findModelWarnings(project: Project): string[] {
  return [...new Set(listProjectModels(project))]
    .filter((llm) => typeof llm === 'string' && findProvider(llm) === undefined)
    .map(
      (llm) =>
        `the model ${JSON.stringify(llm)} has an unknown provider. The providers are ${quoteNames(Object.keys(MODEL_PROVIDERS))}.`,
    );
}

/** Lists every model that a run of the project could call. `undefined` stands for the default model. */
export function listProjectModels({ catalogue }: Project): (Llm | undefined)[] {
  return [...catalogue.values()].flatMap(({ kind, definition }) =>
    kind === 'crew' ? listCrewModels(definition) : definition.steps.flatMap(listStepModels),
  );
}

function listStepModels(step: StepDefinition): (Llm | undefined)[] {
  if (step.method === 'agent') return listAgentModels(step.agent);
  return step.method === 'humanFeedback' ? selectModels(step.llm) : [];
}

/** Keeps the options that name a model. It drops those that are unset, only a flag, or a function that needs a run. */
const selectModels = (...llms: (LlmOption | boolean | undefined)[]): Llm[] =>
  llms.filter((llm) => typeof llm === 'string' || typeof llm === 'object');

const getExtractionModel = ({ memory }: Agent | Crew) => (typeof memory === 'object' ? memory.extract : undefined);

function listAgentModels(agent: Agent): (Llm | undefined)[] {
  return [
    ...(agent.llm === undefined ? [undefined] : []),
    ...selectModels(agent.llm, agent.fallbackLlm, getExtractionModel(agent)),
  ];
}

function listCrewModels(crew: Crew): (Llm | undefined)[] {
  const agents = [...listCrewMembers(crew), ...(crew.managerAgent ? [crew.managerAgent] : [])];
  return [
    ...agents.flatMap(listAgentModels),
    ...selectModels(crew.managerLlm, crew.planningLlm, getExtractionModel(crew)),
  ];
}
