// `evercrew check`: loads the project, and prints its errors, warnings and untrusted paths without running anything.
import { findRequiredPlaceholders } from '../../define/placeholders.js';
import type { Project } from '../../define/project.js';
import { formatCount } from '../../text.js';
import type { OpenRunsReport } from '../check/check-open-runs.js';
import { type CheckReport, checkProject } from '../check/check-project.js';
import { checkPython, type PythonReport, printPythonReport } from '../check/check-python.js';
import { getLoadedCrewDetails } from '../project/choose-entry.js';
import type { Session } from '../session.js';
import type { Output } from '../terminal/terminal-output.js';
import { printTable } from '../views/format-values.js';
import { printOpenRunsReport } from '../views/open-runs-view.js';

interface CommandReport extends CheckReport {
  /** The input names of all flows and crews. */
  inputs: string[];
  /** With `--runs`: how many runs are open, and which of them the project could not serve. */
  runs?: OpenRunsReport;
  /** With `--python`. */
  python?: PythonReport;
}

interface CheckOutcome {
  report: CommandReport;
  /** How many warnings at the start of the list `loadCrew` has already printed. */
  printedWarnings: number;
  project?: Project;
}

const TEMPLATE_FIELDS = ['role', 'goal', 'backstory', 'description', 'expected_output', 'output_file'];

export default async function handleCheck(session: Session, _args: [], { runs }: { runs?: boolean }): Promise<number> {
  const { output, location } = session;
  const { report, printedWarnings, project } = await (location.crewai ? checkCrewaiFolder : checkConfigFile)(session);
  if (runs && project) {
    const { checkOpenRuns } = await import('../check/check-open-runs.js');
    report.runs = await checkOpenRuns(session, project);
  }
  const ok = report.ok && !report.runs?.unserved.length;
  output.printJson({ ...report, ok });
  printCheckReport(output, report, printedWarnings);
  if (report.runs) printOpenRunsReport(output, report.runs);
  return ok ? 0 : 2;
}

async function checkConfigFile(session: Session): Promise<CheckOutcome> {
  let project: Project | undefined;
  const report = await checkProject(async () => (project = await session.getProject()));
  if (project?.python) {
    const found = await checkPython(project.python);
    // The flow that wraps the program says nothing about what the program does.
    const ofProgram = { ...report, ...found, exposures: [], inputs: [], ok: found.errors.length === 0 };
    return { report: ofProgram, printedWarnings: 0, project };
  }
  const loadWarnings = [...(project?.catalogue.values() ?? [])].flatMap(
    (entry) => getLoadedCrewDetails(entry).warnings,
  );
  return { report: extendReport(report, loadWarnings, []), printedWarnings: loadWarnings.length, project };
}

async function checkCrewaiFolder(session: Session): Promise<CheckOutcome> {
  const { buildCrewaiProject, readCrewaiFolder } = await import('../project/crewai-project.js');
  const contents = await readCrewaiFolder(session);
  let project: Project | undefined;
  const report = await checkProject(async () => (project = buildCrewaiProject(session, contents)));
  // If the crew cannot be built, its inputs are still reported, from the placeholders in the parsed files.
  const texts = (report.ok ? [] : contents.drafts)
    .flatMap(({ agents, tasks }) => [...agents, ...tasks])
    .flatMap(({ fields }) => TEMPLATE_FIELDS.map((key) => fields.get(key)?.value))
    .filter((value) => typeof value === 'string');
  return {
    report: extendReport(report, contents.warnings, findRequiredPlaceholders(texts)),
    printedWarnings: 0,
    project,
  };
}

function extendReport(
  { ok, errors, warnings, ...rest }: CheckReport,
  loadWarnings: readonly string[],
  extraInputs: string[],
): CommandReport {
  const inputs = [...new Set([...extraInputs, ...rest.runnables.flatMap((runnable) => runnable.inputs)])];
  return { ok, inputs, errors, warnings: [...loadWarnings, ...warnings], ...rest };
}

function printCheckReport(output: Output, report: CommandReport, printedWarnings: number): void {
  const { ok, runnables, exposures, warnings, errors } = report;
  const runnableRows = runnables.map(({ name, kind, inputs }) => [name, kind, inputs.join(', ')]);
  if (runnableRows.length > 0) printTable(output, ['NAME', 'KIND', 'INPUTS'], runnableRows);
  if (report.python) printPythonReport(output, report.python);
  const exposureRows = exposures.map(({ source, path, effect, guarded }) => [
    source,
    path.join(' → '),
    effect,
    guarded ? 'approval' : 'NONE',
  ]);
  if (exposureRows.length > 0) printTable(output, ['UNTRUSTED SOURCE', 'PATH', 'EFFECT', 'GUARD'], exposureRows);
  for (const warning of warnings.slice(printedWarnings)) output.printWarning(warning);
  for (const error of errors) output.printNote({ red: 'error: ' }, error);
  const warningCount = warnings.length > 0 ? `, ${formatCount(warnings.length, 'warning')}` : '';
  output.print(ok ? { green: `No errors${warningCount}.` } : { red: `${formatCount(errors.length, 'error')}.` });
}
