// The options that name a model, which may be a function so that each tenant can have its own model and key.

import { z } from 'zod';
import { DEFAULT_MODEL } from '../../models/default-models.js';
import type { Llm } from '../../models/model-types.js';
import type { Awaitable, CallContext } from '../call-context.js';
import { is } from './check-options.js';

/** A model, or a function that a worker calls for each model call. What the function returns is never stored. */
export type LlmOption = Llm | ((context: Pick<CallContext, 'run' | 'context'>) => Awaitable<Llm>);

export const llmOptionSchema = z.union(
  [is.llm, is.function],
  `expected a model string such as '${DEFAULT_MODEL}', or an AI SDK model, or a function that returns one`,
);
