// Loads and checks all that an eval needs, before its server starts.
import type { Project } from '../../define/project.js';
import { type Baseline, readBaseline } from '../../testing/eval/baseline.js';
import { digestJson, type EvalCase } from '../../testing/eval/eval-case.js';
import type { EvalIdentity } from '../../testing/eval/eval-folder.js';
import type { Scorer } from '../../testing/eval/scorer-types.js';
import { ProjectTools } from '../../testing/project-tools.js';
import { resolveReplacements, type ToolReplacement } from '../../testing/replace-tools.js';
import { formatNumber } from '../../text.js';
import { createUsageError } from '../arguments/usage-error.js';
import { chooseEntry } from '../project/choose-entry.js';
import type { Session } from '../session.js';
import { CodeDigest, digestDefinitions } from './code-digest.js';
import { checkEvalOptions, type EvalOptions, parseThresholds } from './eval-options.js';
import { loadScorers } from './load-scorers.js';
import { readCases } from './read-cases.js';

const MAX_RUNS = 10_000;

export interface PreparedEval {
  project: Project;
  name: string;
  cases: EvalCase[];
  scorers: Record<string, Scorer>;
  replacements: Map<string, ToolReplacement>;
  thresholds: Map<string, number>;
  baseline?: Baseline;
  identity: EvalIdentity;
}

export async function prepareEval(
  session: Session,
  requestedName: string | undefined,
  options: EvalOptions,
): Promise<PreparedEval> {
  const { output, location } = session;
  const { iterations, model, realEffects = false } = options;
  checkEvalOptions(options);
  if (location.python !== undefined)
    throw createUsageError("A Python project's own code can have any effect outside its tools, so it has no eval.");
  const code = new CodeDigest();
  const { loaded: project, digest: projectFiles } = await code.observe(() => session.getProject());
  const entry = chooseEntry(project, requestedName);
  const { name } = entry.plan;
  const cases = await readCases(options.cases, project, entry, (message) => output.printWarning(message));
  if (cases.length * iterations > MAX_RUNS) {
    const counts = `${formatNumber(MAX_RUNS)} runs at most, and this one would have ${formatNumber(cases.length * iterations)}`;
    throw createUsageError(`An eval has ${counts}. Split the cases, or lower -n.`);
  }
  const { loaded: module, digest: scorerFiles } = await code.observe(() => loadScorers(options.scorers, cases));
  const { scorers, tools } = module;
  const subject = `${options.scorers}, tools`;
  return {
    project,
    name,
    cases,
    scorers,
    replacements: await resolveReplacements(tools ?? {}, new ProjectTools(project), location.folder, subject),
    thresholds: parseThresholds(options.threshold, Object.keys(scorers)),
    baseline: options.baseline === undefined ? undefined : await readBaseline(options.baseline),
    // Scores are computed anew by each process, so a scorer or an expected value may change without a new start.
    identity: {
      name,
      hasRealEffects: realEffects,
      cases: digestJson(cases.map(({ input, replies, recording }) => digestJson([input, replies, recording]))),
      options: digestJson([iterations, model]),
      code: digestJson([projectFiles, digestDefinitions(project), tools && scorerFiles]),
    },
  };
}
