// The types of `call`, which a `.start` or `.listen` function gets if its step has `uses`.

import type { z } from 'zod';
import type { CrewResult } from '../../protocol/run-types.js';
import type { Agent } from '../agent.js';
import type { Crew } from '../crew-definition.js';
import type { AnyFlow, OutcomeOf } from '../flow.js';
import type { RunToEnd } from '../run-generator.js';
import type { AsJson } from '../schema/as-json.js';
import type { Tool } from '../tool.js';
import type { AgentResult, FlowResult } from './step-options.js';

/** What a step can list in `uses`. */
export type Callable = { readonly kind: 'crew' | 'agent' | 'tool' | 'flow'; readonly name: string };

type CallInput<Target> =
  Target extends Tool<infer Schema, infer _Result>
    ? z.input<Schema>
    : Target extends Crew<infer _Output, infer Needed>
      ? Record<Needed, unknown> & Record<string, unknown>
      : Target extends AnyFlow<infer Given>
        ? Given
        : string | { prompt: string; [placeholder: string]: unknown };

type CallResult<Target> =
  Target extends Tool<infer _Schema, infer Result>
    ? AsJson<RunToEnd<Result>>
    : Target extends Crew<infer Output, infer _Needed>
      ? CrewResult<AsJson<Output>>
      : Target extends AnyFlow<infer _Given, infer Output>
        ? FlowResult<Output, OutcomeOf<Target>>
        : AgentResult;

type InputArgument<Input> = Record<never, never> extends Input ? [input?: Input] : [input: Input];

/** The part of a step's context that makes durable calls. */
export interface CallAccess<Uses = Crew | Agent | Tool | AnyFlow> {
  /**
   * Runs a crew, agent, tool or flow from the step's `uses`, and returns its result. If the function runs again, as after
   * a crash, a finished call returns what was recorded. A failed call throws an error that has the failure's `code`.
   */
  call<Target extends Uses>(
    this: void,
    target: Target,
    ...input: InputArgument<CallInput<Target>>
  ): Promise<CallResult<Target>>;
}

export type WithCall<Context, Uses> = Context & ([Uses] extends [never] ? unknown : CallAccess<Uses>);
