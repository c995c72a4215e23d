import type { CatalogueEntry } from '../../define/compile/catalogue.js';
import type { LoadedCrew } from '../../define/crewai/load-crew.js';
import type { Project } from '../../define/project.js';
import { listStepChildren } from '../../define/steps/step-targets.js';
import { EvercrewError } from '../../errors.js';
import { quoteNames } from '../../text.js';

/** Returns the default inputs and the warnings that `loadCrew` attached to a crew. Both are empty for other entries. */
export function getLoadedCrewDetails(entry: CatalogueEntry | undefined): Pick<LoadedCrew, 'defaults' | 'warnings'> {
  const { defaults = {}, warnings = [] } = (entry?.definition ?? {}) as Partial<LoadedCrew>;
  return { defaults, warnings };
}

/** Returns the named flow or crew. Without a name, returns the only entry that no flow uses as a step. */
export function chooseEntry({ catalogue }: Project, name: string | undefined): CatalogueEntry {
  const entries = [...catalogue.values()];
  const usedAsSteps = entries.flatMap(({ kind, definition }) =>
    (kind === 'flow' ? definition.steps : []).flatMap(listStepChildren).map((child) => child.name),
  );
  const roots = entries.filter(({ plan }) => !usedAsSteps.includes(plan.name));
  const entry = name === undefined ? (roots.length === 1 ? roots[0] : undefined) : catalogue.get(name);
  if (entry) return entry;
  const problem =
    name === undefined ? 'Name the flow, crew or agent.' : `There is no flow, crew or agent named "${name}".`;
  const hint = name?.includes('=') ? ' To give an input, put --input before it.' : '';
  throw new EvercrewError('unknown_name', `${problem} The project has ${quoteNames(catalogue.keys())}.${hint}`);
}
