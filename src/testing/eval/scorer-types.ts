import type { Llm } from '../../models/model-types.js';
import type { Recording } from '../../protocol/recording.js';

/** What a run did on its way to its output. */
export type Trajectory = Pick<
  Recording,
  'status' | 'outcome' | 'path' | 'calls' | 'modelCalls' | 'requests' | 'files' | 'usage' | 'cost' | 'durationMs'
>;

/** What a scorer is given. Nothing checks the three type parameters. */
export interface ScorerArguments<Input = unknown, Output = unknown, Expected = unknown> {
  /** The case's input. */
  input: Input;
  /** The run's output. */
  output: Output;
  /** The case's `expected` value, or the output of its recording. Undefined if it has none. */
  expected: Expected;
  /** The run's steps, tool calls, model calls and cost. */
  trajectory: Trajectory;
  /** @internal Asks a model for a grade, in a run of its own under the eval's budget. */
  askJudge?(prompt: string, llm: Llm | undefined): Promise<{ score: number; reason: string }>;
}

/** A number from 0 to 1, or a boolean, with a reason or without. `null` means that the scorer does not apply to the case. */
export type Score =
  | number
  | boolean
  | {
      /** From 0 to 1, or a boolean. */
      score: number | boolean;
      /** What reports show beside the score. */
      reason?: string;
    }
  | null;

/** Scores one run of `evercrew eval`. Higher is better. */
export type Scorer<Input = unknown, Output = unknown, Expected = unknown> = (
  run: ScorerArguments<Input, Output, Expected>,
) => Score | PromiseLike<Score>;
