// Makes a project of a Python program. It has one flow, whose one step is the program. None of the program's code runs here.

import { basename } from 'node:path';
import { z } from 'zod';
import { sanitizeName } from '../crewai/drafts.js';
import { type AnyFlow, Flow, flow } from '../flow.js';
import type { StepDefinition } from '../flow-definition.js';
import type { FlowBudget } from '../options/budget-options.js';
import { type Project, type ProjectOptions, project } from '../project.js';
import { type Tool, tool } from '../tool.js';
import { startBridge } from './bridge-process.js';
import { findInterpreter } from './find-interpreter.js';
import { type KnownTool, type PythonSettings, readPythonSettings, resolvePolicies } from './python-settings.js';

interface Inspection {
  name: string | null;
  entry: string;
  crewai: string;
  tools: KnownTool[];
}

export async function loadPythonProject(folder: string, given: string | true): Promise<Project> {
  const settings = readPythonSettings(folder);
  const {
    name: chosenName,
    entry: chosenEntry,
    timeout: _timeout,
    budget: _budget,
    tools: _tools,
    ...options
  } = settings;
  const interpreter = await findInterpreter(folder, given);
  const found = await startBridge<Inspection>('inspect', { interpreter, folder, entry: chosenEntry }).reply;
  const name = chosenName ?? sanitizeName(found.name ?? basename(folder));
  const policies = resolvePolicies(settings, found.tools);
  const guardedTools = policies.flatMap(({ names, policy }) => (policy.approval || policy.untrusted ? names : []));
  const { entry, crewai: crewaiVersion, tools: knownTools } = found;
  return Object.freeze({
    ...project({ ...(options as ProjectOptions), flows: [createProgramFlow(name, settings)] }),
    python: { interpreter, folder, name, entry, crewaiVersion, knownTools, policies, guardedTools },
  });
}

/** A worker runs the program in place of the step's function (see `run-program-round.ts`). */
function createProgramFlow(name: string, settings: PythonSettings): AnyFlow {
  const { definition } = flow({ name, budget: settings.budget as FlowBudget<never> | undefined });
  const steps: StepDefinition[] = [
    {
      method: 'start',
      name: 'python',
      uses: listConfiguredTools(settings),
      run() {},
      timeout: settings.timeout ?? '1h',
    },
    { method: 'end', name: 'done', on: 'python', output: ({ payload }: { payload: unknown }) => payload },
  ];
  return new Flow({ ...definition, steps });
}

/** These are never called. They let `project()` check the roles and quorums against the approvers. */
function listConfiguredTools({ tools = {} }: PythonSettings): Tool[] {
  return Object.entries(tools).map(([title, { external: _external, ...policy }]) => {
    const name = title.replace(/^(?=[^A-Za-z])|[^\w-]/g, '_').slice(0, 64);
    return tool({ name, description: title, input: z.object({}), run() {}, ...policy });
  });
}
