// Runs every case of an eval, and scores it. Each run has a fixed id on the eval's own server, so a process that takes
// over simply starts them all again: those that exist are joined, and those that have ended are only scored.

import { setMaxListeners } from 'node:events';
import { join } from 'node:path';
import type { ClientContext } from '../../client/client-context.js';
import { describeRun } from '../../client/describe-run.js';
import { Client } from '../../client/evercrew-client.js';
import { readRecording } from '../../client/record-run.js';
import type { RunResult } from '../../client/run-result.js';
import { hasErrorCode } from '../../client/server-errors.js';
import { startRun } from '../../client/start-run.js';
import type { RunFacts } from '../../define/call-context.js';
import type { Duration } from '../../define/options/duration.js';
import type { Project } from '../../define/project.js';
import { raceWithAbort } from '../../io/abort.js';
import type { Json } from '../../json/json.js';
import type { RecordedCall } from '../../protocol/recording.js';
import { isolateProject } from '../rehearsal/isolate-project.js';
import type { ToolReplacement } from '../replace-tools.js';
import { WaitAnswerer } from './answer-waits.js';
import { awaitRun, findRun, type RunWatch } from './await-run.js';
import { BudgetSpent, EvalBudget, type EvalSpend } from './eval-budget.js';
import type { EvalCase } from './eval-case.js';
import { type EvalEnvironment, type EvalLocation, openEvalEnvironment } from './eval-environment.js';
import { Judges } from './judges.js';
import { type ScoreResult, scoreRun } from './score-run.js';
import type { Scorer, ScorerArguments, Trajectory } from './scorer-types.js';
import { stubCalls } from './stub-calls.js';

export interface EvalSettings extends EvalLocation {
  name: string;
  cases: EvalCase[];
  iterations: number;
  scorers: Record<string, Scorer>;
  replacements: ReadonlyMap<string, ToolReplacement>;
  hasRealEffects: boolean;
  model?: string;
  judge?: string;
  /** In US dollars. */
  budget?: number;
  concurrency: number;
  timeout: Duration;
  signal: AbortSignal;
  /** Is called when a run has been scored or skipped. */
  onRun(run: ScoredRun, spend: EvalSpend): void;
}

/** A run is `skipped` if the budget ran out before it had ended and been scored. */
export interface ScoredRun {
  status: 'completed' | 'failed' | 'skipped';
  outcome?: string;
  error?: { code: string; message: string };
  output?: Json;
  calls?: Pick<RecordedCall, 'tool' | 'args' | 'error'>[];
  /** Without its judges. */
  cost?: number;
  durationMs?: number;
  scores: Record<string, ScoreResult>;
}

export interface EvalResults {
  /** The runs of each case, in the order of the cases. */
  runs: ScoredRun[][];
  spend: EvalSpend & { budget: number };
}

interface RunningEval extends RunWatch {
  settings: EvalSettings;
  environment: EvalEnvironment;
  judges: Judges;
}

export async function runEval(given: Project, settings: EvalSettings): Promise<EvalResults> {
  const { cases, iterations, home, replacements, hasRealEffects, timeout, signal } = settings;
  setMaxListeners(0, signal);
  // Every case gets its first run before any gets its second, in case the budget runs out.
  const planned = Array.from({ length: iterations }, (_run, iteration) =>
    cases.map((evalCase, index) => ({ id: `eval-${index + 1}-${iteration + 1}`, evalCase, index, iteration })),
  ).flat();
  const judges = new Judges(settings.judge);
  const project = judges.addTo({ ...isolateProject(given, join(home, 'output')), onUnhandledError: 'fail' });
  const budget: EvalBudget = new EvalBudget(() => environment.context, project.prices, settings.budget);
  const environment = await openEvalEnvironment(project, settings, {
    ...stubCalls(new Map(planned.map(({ id, evalCase }) => [id, evalCase])), replacements, hasRealEffects),
    refuseModelCall: budget.refuseModelCall,
  });
  try {
    const { context } = environment;
    await context.worker.start(project);
    const running = { context, budget, timeout, settings, environment, judges };
    const runs = cases.map((): ScoredRun[] => []);
    const queue = planned.values();
    const work = async (): Promise<void> => {
      for (const { id, evalCase, index, iteration } of queue) {
        signal.throwIfAborted();
        const run = await runCase(running, id, evalCase).catch(skipIfUnaffordable);
        (runs[index] ?? [])[iteration] = run;
        settings.onRun(run, await budget.readSpend());
      }
    };
    await raceWithAbort(Promise.all(Array.from({ length: settings.concurrency }, work)), signal);
    return { runs, spend: { ...(await budget.readSpend()), budget: budget.limit } };
  } finally {
    await environment.close();
  }
}

function skipIfUnaffordable(error: unknown): ScoredRun {
  if (error instanceof BudgetSpent) return { status: 'skipped', scores: {} };
  throw error;
}

async function runCase(running: RunningEval, id: string, evalCase: EvalCase): Promise<ScoredRun> {
  const { context, environment, settings } = running;
  if (!(await findRun(context, id))) await startCase(running, id, evalCase);
  const answerer = new WaitAnswerer(environment, await new Client(context).get(id), evalCase, settings.hasRealEffects);
  const result = await awaitRun(running, id, () => answerer.answerNext());
  const trajectory = await readTrajectory(context, result);
  const { input, expected, recording } = evalCase;
  const facts = { id, tenant: recording?.tenant, input } as RunFacts;
  const { status, outcome, error, output, cost } = result;
  return {
    status: status === 'completed' ? status : 'failed',
    outcome,
    error: error && { code: error.code, message: error.message },
    output: output as Json,
    calls: trajectory.calls.map(({ tool, args, error }) => ({ tool, args, error })),
    cost,
    durationMs: trajectory.durationMs,
    scores: await scoreWithJudges(running, facts, { input, output, expected, trajectory }),
  };
}

async function startCase({ context, budget, settings }: RunningEval, id: string, evalCase: EvalCase): Promise<void> {
  if (await budget.isSpent()) throw new BudgetSpent();
  const { tenant, options, uploads = [] } = evalCase.recording ?? {};
  for (const { content, ...details } of uploads)
    await (await context.store.open())?.upload(Buffer.from(content, 'base64'), { ...details, tenant });
  const start = { version: 1, tenant, model: settings.model, budget: options?.budget, each: options?.each } as const;
  await startRun(context, { name: settings.name, input: evalCase.input, start }, id);
}

async function readTrajectory(context: ClientContext, result: RunResult): Promise<Trajectory> {
  const recording = await readRecording(context, await describeRun(context, result.id)).catch((error: unknown) => {
    // A run that failed before its first step has left no records.
    if (result.error && hasErrorCode(error, 'not_recordable')) return undefined;
    throw error;
  });
  const { status, outcome, usage, cost } = result;
  const { path = [], calls = [], modelCalls = [], requests = [], files = {}, durationMs = 0 } = recording ?? {};
  return { status, outcome, path, calls, modelCalls, requests, files, usage, cost, durationMs };
}

/** A judge that the budget has refused is no error of its scorer, even if that scorer catches the refusal. */
async function scoreWithJudges(
  running: RunningEval,
  facts: RunFacts,
  run: ScorerArguments,
): Promise<Record<string, ScoreResult>> {
  const { scorers, timeout, signal } = running.settings;
  let refusal: unknown;
  const askJudge: ScorerArguments['askJudge'] = (prompt, llm) =>
    running.judges.ask(running, facts, prompt, llm).catch((error: unknown) => {
      if (error instanceof BudgetSpent || hasErrorCode(error, 'price_unknown')) refusal = error;
      throw error;
    });
  const scores = await scoreRun(scorers, { ...run, askJudge }, timeout, signal);
  if (refusal) throw refusal;
  return scores;
}
