// `evercrew test`: runs a crew several times, has a model score each task, and prints the scores with their means.
import type { RunResult, TaskOutput } from '../../protocol/run-types.js';
import { formatNumber } from '../../text.js';
import type { InputOptions } from '../arguments/start-target.js';
import { followIteration, resolveCrewTarget } from '../runs/crew-iterations.js';
import type { Session } from '../session.js';
import { formatDollars, printTable } from '../views/format-values.js';

interface Options extends InputOptions {
  iterations: number;
  judge?: string;
  model?: string;
}

/** The scores of one task, or of the whole crew, over all runs. Each mean skips the runs that have no value for it. */
interface TaskScores {
  name: string;
  /** One score for each run. */
  scores: (number | null)[];
  /** The mean of `scores`. `tokens` and `cost` are means too. */
  score: number | null;
  tokens: number | null;
  cost: number | null;
}

export default async function handleTest(session: Session, [name]: [string?], options: Options): Promise<number> {
  const { output } = session;
  const target = await resolveCrewTarget(session, name, options);
  const { client } = await session.connect();
  const results: RunResult[] = [];
  while (results.length < options.iterations) {
    const run = await client.start(target.name, target.input, { model: options.model, score: { llm: options.judge } });
    results.push(await followIteration(session, run, results.length + 1, options.iterations));
  }

  const names = new Set(results.flatMap(({ tasks = [] }) => tasks.map((task) => task.name)));
  const tasks = [...names].map((task) =>
    summarizeTask(
      task,
      results.map((result) => result.tasks?.find(({ name }) => name === task)),
    ),
  );
  const scores = results.map((_result, index) => computeMean(tasks.map((task) => task.scores[index])));
  const crew: TaskScores = {
    name: target.name,
    scores,
    score: computeMean(scores),
    tokens: computeMean(results.map(({ usage }) => usage.inputTokens + usage.outputTokens)),
    cost: computeMean(results.map(({ cost }) => cost)),
  };
  output.printJson({ runs: results.map(({ id, status, error }) => ({ id, status, error })), tasks, crew });

  const header = ['TASK', ...results.map((_result, index) => `RUN ${index + 1}`), 'MEAN', 'TOKENS', 'COST'];
  output.printNote();
  printTable(output, header, [...tasks, { ...crew, name: '(whole run)' }].map(toRow));
  output.printNote({ dim: "Scores are a model's judgement, from 1 to 10. Tokens and cost are means per run." });
  return results.every(({ status }) => status === 'completed') ? 0 : 1;
}

function summarizeTask(name: string, outputs: (TaskOutput | undefined)[]): TaskScores {
  const scores = outputs.map((task) => task?.score?.score ?? null);
  const tokens = outputs.map(
    (task) =>
      task && Object.values(task.agents).reduce((sum, usage) => sum + usage.inputTokens + usage.outputTokens, 0),
  );
  return {
    name,
    scores,
    score: computeMean(scores),
    tokens: computeMean(tokens),
    cost: computeMean(outputs.map((task) => task?.cost)),
  };
}

function computeMean(values: (number | null | undefined)[]): number | null {
  const known = values.filter((value) => typeof value === 'number');
  return known.length === 0 ? null : known.reduce((sum, value) => sum + value, 0) / known.length;
}

function toRow({ name, scores, score, tokens, cost }: TaskScores): string[] {
  const cells = [...scores, score].map((value) => value?.toFixed(1) ?? '-');
  return [
    name,
    ...cells,
    tokens === null ? '-' : formatNumber(tokens),
    cost === null ? 'unknown' : formatDollars(cost),
  ];
}
