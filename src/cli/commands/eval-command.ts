// `evercrew eval`: runs the cases, prints the scores, and writes the reports and the baseline.
import { resolve } from 'node:path';
import { EvercrewError } from '../../errors.js';
import { writeAtomically } from '../../io/files/atomic-write.js';
import { formatBaseline } from '../../testing/eval/baseline.js';
import { claimEvalFolder, type EvalFolder } from '../../testing/eval/eval-folder.js';
import { summarizeEval, toBaseline } from '../../testing/eval/eval-report.js';
import { type EvalReport, isComplete, isFitAsBaseline, toReport } from '../../testing/eval/find-failures.js';
import { type EvalResults, runEval } from '../../testing/eval/run-eval.js';
import { type EvalOptions, getReportFormat } from '../eval/eval-options.js';
import { renderHtmlReport } from '../eval/html-report.js';
import { renderJunitReport } from '../eval/junit-report.js';
import { type PreparedEval, prepareEval } from '../eval/prepare-eval.js';
import { ProgressBar } from '../eval/progress-bar.js';
import { printReport } from '../eval/terminal-report.js';
import type { Session } from '../session.js';

const RENDERERS = {
  '.html': renderHtmlReport,
  '.xml': renderJunitReport,
  '.json': (report: EvalReport): string => `${JSON.stringify(report, undefined, 2)}\n`,
};

export default async function handleEval(session: Session, [name]: [string?], options: EvalOptions): Promise<number> {
  const { output, interruption } = session;
  const prepared = await Promise.race([prepareEval(session, name, options), interruption.exitCode]);
  if (typeof prepared === 'number') return prepared;
  const folder = await claimEvalFolder(session.home, prepared.identity, options.restart ?? false);
  let isFinished = false;
  try {
    announce(session, folder, options);
    const results = await runWithProgress(session, prepared, folder, options);
    if (!results) return await interruption.exitCode;
    const { iterations, model, realEffects } = options;
    const settings = { ...prepared, iterations, model, scorers: Object.keys(prepared.scorers) };
    const report = toReport(summarizeEval({ ...settings, effects: realEffects ? 'real' : 'stubbed' }, results));
    printReport(output, report);
    await writeFiles(session, report, options);
    output.printJson(report);
    isFinished = isComplete(report);
    if (!isFinished) {
      const remedy = report.runs.skipped > 0 ? 'with a higher --budget' : 'with the scorer mended';
      output.printNote(`The runs are kept. Run the command again ${remedy}, and it pays only for what is missing.`);
    }
    return report.passed ? 0 : 1;
  } finally {
    await folder.release({ keep: !isFinished });
  }
}

function announce({ output }: Session, { isResumed, changes }: EvalFolder, { realEffects }: EvalOptions): void {
  if (realEffects) output.printWarning('Tools have their real effects. Calls that need approval are rejected.');
  else output.printNote({ dim: 'Effects are stubbed. Read tools, plain steps and hooks run.' });
  if (isResumed) output.printNote('Going on with an unfinished eval. --restart would discard it.');
  if (changes) output.printNote(`This eval begins anew, because an unfinished one differs in its ${changes}.`);
}

/** Returns nothing if the command is interrupted. */
async function runWithProgress(
  { output, interruption, location }: Session,
  prepared: PreparedEval,
  folder: EvalFolder,
  options: EvalOptions,
): Promise<EvalResults | undefined> {
  const progress = new ProgressBar(output, prepared.cases.length * options.iterations);
  const interrupted = new AbortController();
  void interruption.exitCode.then(() => {
    progress.close();
    output.printNote('Letting the calls in flight finish. The same command goes on from here.');
    interrupted.abort();
  });
  try {
    return await runEval(prepared.project, {
      ...options,
      ...prepared,
      hasRealEffects: prepared.identity.hasRealEffects,
      budget: options.budget === undefined ? undefined : Number(options.budget),
      folder: location.folder,
      home: folder.path,
      signal: interrupted.signal,
      onProgress: (message) => progress.printNote(message),
      onRun: (run, { cost }) => progress.add(run, cost),
    });
  } catch (error) {
    if (interrupted.signal.aborted) return undefined;
    throw error;
  } finally {
    progress.close();
  }
}

async function writeFiles(
  { output }: Session,
  report: EvalReport,
  { out = [], baseline, saveBaseline }: EvalOptions,
): Promise<void> {
  const write = async (path: string, content: string): Promise<void> => {
    await writeAtomically(path, content).catch((cause: Error) => {
      const message = `Cannot write ${path}: ${cause.message}. The runs are kept, so the command can be repeated at no cost.`;
      throw new EvercrewError('file_unwritable', message, { cause });
    });
    output.printNote({ dim: `Wrote ${path}` });
  };
  for (const path of out) await write(path, RENDERERS[getReportFormat(path)](report));
  if (saveBaseline === undefined) return;
  const replacesBaseline = baseline !== undefined && resolve(baseline) === resolve(saveBaseline);
  if (!isFitAsBaseline(report, replacesBaseline))
    output.printWarning(`The eval has failed, so ${saveBaseline} is not written.`);
  else await write(saveBaseline, formatBaseline(toBaseline(report)));
}
