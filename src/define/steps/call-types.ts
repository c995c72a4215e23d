// The types of `call`, which a `.start` or `.listen` function gets if its step has `uses`.

import type { z } from 'zod';
import type { CrewResult } from '../../protocol/run-types.js';
import type { Crew } from '../crew-definition.js';
import type { RunToEnd } from '../run-generator.js';
import type { AsJson } from '../schema/as-json.js';
import type { Tool } from '../tool.js';
import type { AgentResult, FlowResult } from './step-options.js';

/** What a step can list in `uses`. */
export interface Callable {
  /** The kind of definition. */
  readonly kind: 'crew' | 'agent' | 'tool' | 'flow';
}

interface CallableFlow<Given, Output> {
  /** Identifies this definition as a flow. */
  readonly kind: 'flow';
  /** Exists only for type inference, and is never set. */
  readonly types?: { given: Given; output: Output };
}

type CallInput<Target> =
  Target extends Tool<infer Schema, infer _Result>
    ? z.input<Schema>
    : Target extends Crew<infer _Output, infer Needed>
      ? Record<Needed, unknown> & Record<string, unknown>
      : Target extends CallableFlow<infer Given, infer _Output>
        ? Given
        : string | { prompt: string; [placeholder: string]: unknown };

export type CallResult<Target, Outcome extends string> =
  Target extends Tool<infer _Schema, infer Result>
    ? AsJson<RunToEnd<Result>>
    : Target extends Crew<infer Output, infer _Needed>
      ? CrewResult<AsJson<Output>>
      : Target extends CallableFlow<infer _Given, infer Output>
        ? FlowResult<Output, Outcome>
        : AgentResult;

export type InputArgument<Target, Input = CallInput<Target>> =
  Record<never, never> extends Input ? [input?: Input] : [input: Input];
