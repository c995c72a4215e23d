// The `flow()` builder. Each method of `Flow` validates and appends one step. The type parameters record the steps so
// far, so the compiler can check triggers and labels and infer payloads. `project()` checks the graph as a whole.

import { z } from 'zod';
import type { Json } from '../json/json.js';
import type { CrewResult } from '../protocol/run-types.js';
import type { FileAccess } from './call-context.js';
import type { FlowDefinition, FlowOptions, StepMethod } from './flow-definition.js';
import { flowBudgetSchema } from './options/budget-options.js';
import {
  checkOptions,
  describeDefinition,
  is,
  undoOnSchema,
  untrustedInputsSchema,
  type Zod4Schema,
} from './options/check-options.js';
import type { RequiredInputs } from './placeholder-types.js';
import type { RunToEnd } from './run-generator.js';
import type { AsJson } from './schema/as-json.js';
import type { Callable, CallResult, InputArgument } from './steps/call-types.js';
import { defineStep } from './steps/define-step.js';
import type * as Step from './steps/step-options.js';
import type { Trigger, TriggerPayload } from './steps/triggers.js';

/** The types that a flow's options fix for all its steps. */
interface FlowTypes {
  /** The input as a caller passes it, before defaults and transforms. */
  given: unknown;
  /** The input as steps receive it. */
  input: unknown;
  /** The state as steps receive it. */
  state: unknown;
  /** The flow's labels. */
  label: string;
}

// These types are conditional so that a type error shows their expansion instead of their names and arguments.
type KnownTrigger<T extends FlowTypes, Steps> = T extends unknown
  ? Trigger<(keyof Steps & string) | T['label']>
  : never;
type ContextOfStep<T extends FlowTypes, Steps, On> = T extends unknown
  ? Step.StepContext<T['input'], T['state'], TriggerPayload<On, Steps>> & FileAccess
  : never;
type Labels<T extends FlowTypes> = [T['label']] extends [never] ? 'a label from flow({ labels })' : T['label'];

/** Any flow, regardless of its steps. */
export interface AnyFlow<Given = unknown, Output = unknown> {
  /** Identifies this definition as a flow. */
  readonly kind: 'flow';
  /** The flow's name, which is also its Temporal workflow type. */
  readonly name: string;
  /** @internal */
  readonly definition: FlowDefinition;
  /** Exists only for type inference, and is never set. */
  readonly types?: { given: Given; output: Output };
}

// Objects with different optional keys are assignable to each other, as unions of different names are not. Neither is a
// subtype of the other, so a list or a conditional expression keeps both. The key 0 is there because TypeScript requires
// objects whose keys are all optional to have one in common.
/** Names of steps, as the keys of an object. It exists only for type inference. */
export type NameSet<Name extends string = string> = { [Key in Name | 0]?: true };

// A flow without any known name may have been built in a way that types cannot follow, so it allows every name.
type KnownOrAny<Names> = [Names] extends [never] ? string : Names & string;
/** The names of a flow's `.end` steps. */
export type OutcomeOf<Target> =
  Target extends Flow<infer _T, infer _Steps, infer _Ends, infer Outcomes, infer _Messages>
    ? KnownOrAny<Outcomes>
    : string;
type KnownMessages<Target> =
  Target extends Flow<infer _T, infer _Steps, infer _Ends, infer _Outcomes, infer Messages> ? Messages : string;
// While `Target` is a type parameter, TypeScript accepts no name for a conditional type. For a property of one it
// accepts whatever fits the constraint, so a function that is generic over its flow can send any message.
/** The names of the `.receive` steps of a flow and its sub-flows. */
export type MessageOf<Target> = ([Target] extends [AnyFlow]
  ? { name: KnownOrAny<KnownMessages<Target>> }
  : { name: string })['name'];

/**
 * The part of a step's context that makes durable calls. A helper function can take `call` as
 * `CallAccess<typeof someCrew>['call']`.
 *
 * A function that runs again gets 30 seconds more than it had been running, and at most its `timeout`, to repeat an
 * earlier call before the step fails with `step_diverged`. On a retry, a pause of over 200 ms counts as waiting for an
 * earlier failure, which is then thrown again. After a reset, answers keep their order up to the last call that may
 * have had an effect, so a `Promise.race` that led to an effect keeps its winner.
 *
 * Running again reads one receipt for each time that the function has waited. It happens whenever Temporal moves the
 * workflow to another worker and, on a server without eager activities, after each wait if the function's own work is
 * too slow for a local activity. If a worker stops while one branch is busy and another waits, the busy branch begins
 * again 15 seconds into the wait, and then at growing intervals until `timeout` has passed. `signal` aborts when the
 * worker drops the function, which after a cancellation can take 15 minutes.
 */
export interface CallAccess<Uses> {
  /**
   * Runs a crew, agent, tool or flow from the step's `uses`, and returns its result. If the function runs again, as
   * after a crash, a finished call returns what was recorded. A failed call throws an error that has the failure's
   * `code`. An agent takes a prompt, or `{ prompt }` with its placeholders. A `read` or `idempotent` tool is tried
   * three times. A rejection that the function has yet to await does not end the worker.
   */
  call<Target extends Uses>(
    this: void,
    target: Target,
    ...input: InputArgument<Target>
  ): Promise<CallResult<Target, OutcomeOf<Target>>>;
}

type WithCall<Context, Uses> = Context & ([Uses] extends [never] ? unknown : CallAccess<Uses>);

/** A flow and its steps so far. Each method returns a new flow with one more step. */
export class Flow<
  T extends FlowTypes,
  Steps = object,
  Ends = never,
  Outcomes extends string = never,
  Messages extends string = never,
> {
  /** Identifies this definition as a flow. */
  readonly kind = 'flow';
  /** The flow's name, which is also its Temporal workflow type. */
  readonly name: string;
  /** Exists only for type inference, and is never set. */
  declare readonly types?: {
    given: T['given'];
    output: [Ends] extends [never] ? Steps[keyof Steps] : Ends;
    names?: NameSet<Outcomes | Messages>;
  };
  /** @internal */
  readonly definition: FlowDefinition;

  /** @internal */
  constructor(definition: FlowDefinition) {
    this.definition = definition;
    this.name = definition.name;
  }

  /**
   * Runs a function at kickoff. With `on`, the step runs on that trigger instead, and at kickoff only if no other step
   * does.
   */
  start<
    Name extends string,
    const On extends KnownTrigger<T, Steps> | undefined = undefined,
    Result = void,
    const Uses extends readonly Callable[] = never,
  >(
    name: Name,
    options: Step.CodeStep<On, Labels<T>, WithCall<ContextOfStep<T, Steps, On>, NoInfer<Uses[number]>>, Result, Uses>,
  ): Flow<T, Steps & Record<Name, Result>, Ends, Outcomes, Messages | KnownMessages<Extract<Uses[number], AnyFlow>>> {
    return this.#addStep('start', name, options);
  }

  /** Runs a function when the trigger in `on` fires. */
  listen<
    Name extends string,
    const On extends KnownTrigger<T, Steps> | undefined = undefined,
    Result = void,
    const Uses extends readonly Callable[] = never,
  >(
    name: Name,
    options: Step.CodeStep<On, Labels<T>, WithCall<ContextOfStep<T, Steps, On>, NoInfer<Uses[number]>>, Result, Uses>,
  ): Flow<T, Steps & Record<Name, Result>, Ends, Outcomes, Messages | KnownMessages<Extract<Uses[number], AnyFlow>>> {
    return this.#addStep('listen', name, options);
  }

  /** Runs a function that picks one label, which triggers the steps that listen to it. */
  router<Name extends string, Emit extends Labels<T>, const On extends KnownTrigger<T, Steps> | undefined = undefined>(
    name: Name,
    options: Step.RouterStep<On, Labels<T>, ContextOfStep<T, Steps, On>, Emit>,
  ): Flow<T, Steps & Record<Name, Emit>, Ends, Outcomes, Messages> {
    return this.#addStep('router', name, options);
  }

  /** Runs a crew as a child workflow. */
  crew<
    Name extends string,
    Output,
    const On extends KnownTrigger<T, Steps> | undefined = undefined,
    Item = never,
    Needed extends string = never,
    Given extends Record<string, unknown> = Record<string, unknown>,
  >(
    name: Name,
    options: Step.CrewStep<On, Labels<T>, ContextOfStep<T, Steps, On>, Item, Output, Needed, Given> &
      NoInfer<RequiredInputs<Needed, T['input']>>,
  ): Flow<T, Steps & Record<Name, Step.WorkStepResult<Item, CrewResult<AsJson<Output>>>>, Ends, Outcomes, Messages> {
    return this.#addStep('crew', name, options);
  }

  /** Sends a prompt to one agent. */
  agent<
    Name extends string,
    const On extends KnownTrigger<T, Steps> | undefined = undefined,
    Item = never,
    Output = string,
  >(
    name: Name,
    options: Step.AgentStep<On, Labels<T>, ContextOfStep<T, Steps, On>, Item, Output>,
  ): Flow<
    T,
    Steps & Record<Name, Step.WorkStepResult<Item, Step.AgentResult<AsJson<Output>>>>,
    Ends,
    Outcomes,
    Messages
  > {
    return this.#addStep('agent', name, options);
  }

  /** Runs another flow as a child workflow. */
  flow<
    Name extends string,
    Given,
    Output,
    const On extends KnownTrigger<T, Steps> | undefined = undefined,
    Item = never,
    Child = unknown,
  >(
    name: Name,
    options: Step.FlowStep<
      On,
      Labels<T>,
      ContextOfStep<T, Steps, On>,
      Item,
      Given,
      Output,
      NoInfer<OutcomeOf<Child>>
    > & { flow: Child },
  ): Flow<
    T,
    Steps & Record<Name, Step.WorkStepResult<Item, Step.FlowResult<Output, OutcomeOf<Child>>>>,
    Ends,
    Outcomes,
    Messages | KnownMessages<Child>
  > {
    return this.#addStep('flow', name, options);
  }

  /** Calls a tool directly. The tool's approval and effect class apply, as they do for an agent's call. */
  action<
    Name extends string,
    Args extends z.ZodType,
    Result,
    const On extends KnownTrigger<T, Steps> | undefined = undefined,
    Item = never,
  >(
    name: Name,
    options: Step.ActionStep<On, Labels<T>, ContextOfStep<T, Steps, On>, Item, Args, Result> & Step.RequiredArgs<Args>,
  ): Flow<T, Steps & Record<Name, Step.WorkStepResult<Item, AsJson<RunToEnd<Result>>>>, Ends, Outcomes, Messages> {
    return this.#addStep('action', name, options);
  }

  /** Waits for a person to pick a label and comment. The answer routes the flow, and never replaces a tool's `approval`. */
  humanFeedback<
    Name extends string,
    Emit extends Labels<T>,
    const On extends KnownTrigger<T, Steps> | undefined = undefined,
    Data = never,
  >(
    name: Name,
    options: Step.FeedbackStep<On, Labels<T>, ContextOfStep<T, Steps, On>, Emit, keyof T['state'] & string, Data>,
  ): Flow<T, Steps & Record<Name, Step.FeedbackResult<Emit, Data>>, Ends, Outcomes, Messages> {
    return this.#addStep('humanFeedback', name, options);
  }

  /** Waits for data that is sent to the run under this step's name. */
  receive<Name extends string, const On extends KnownTrigger<T, Steps> | undefined = undefined, Data = Json>(
    name: Name,
    options: Step.ReceiveStep<On, Labels<T>, ContextOfStep<T, Steps, On>, Data> = {},
  ): Flow<T, Steps & Record<Name, AsJson<Data>>, Ends, Outcomes, Messages | Name> {
    return this.#addStep('receive', name, options);
  }

  /** Waits on a durable timer. */
  sleep<Name extends string, const On extends KnownTrigger<T, Steps> | undefined = undefined>(
    name: Name,
    options: Step.SleepStep<On, Labels<T>, ContextOfStep<T, Steps, On>>,
  ): Flow<T, Steps & Record<Name, undefined>, Ends, Outcomes, Messages> {
    return this.#addStep('sleep', name, options);
  }

  /** Ends the run. No further step starts, open requests are withdrawn, and effects in flight are awaited. */
  end<const On extends KnownTrigger<T, Steps> | undefined = undefined, Output = null, Name extends string = string>(
    name: Name,
    options: Step.EndStep<On, Labels<T>, ContextOfStep<T, Steps, On>, Output>,
  ): Flow<T, Steps, Ends | Output, Outcomes | Name, Messages> {
    return this.#addStep('end', name, options);
  }

  #addStep<NewSteps, NewEnds, NewOutcomes extends string, NewMessages extends string>(
    method: StepMethod,
    name: string,
    options: object,
  ): Flow<T, NewSteps, NewEnds, NewOutcomes, NewMessages> {
    const step = defineStep(this.name, method, name, options);
    return new Flow({ ...this.definition, steps: [...this.definition.steps, step] });
  }
}

type FreeFormSchema = z.ZodType<Record<string, unknown>, Record<string, unknown>>;

/** Defines a flow without steps. Add the steps by chaining the methods of the result. */
export function flow<
  Input extends Zod4Schema = FreeFormSchema,
  State extends Zod4Schema = FreeFormSchema,
  Label extends string = never,
>(
  options: FlowOptions<Input, State, Label>,
): Flow<{ given: z.input<Input>; input: z.output<Input>; state: z.output<State>; label: NoInfer<Label> }> {
  const mergeSchema = z.union(
    [z.enum(['append', 'sum', 'assign', 'last']), is.function],
    "expected 'append', 'sum', 'assign', 'last' or a function",
  );
  checkOptions(
    describeDefinition('flow', options),
    options,
    { name: is.name },
    {
      input: is.schema,
      state: is.schema,
      labels: z.array(is.name),
      merge: z.record(z.string(), mergeSchema),
      stateVersion: is.count,
      migrations: z.record(z.string().regex(/^\d+$/), is.function),
      budget: flowBudgetSchema,
      undoOn: undoOnSchema,
      onCancelled: z.string(),
      untrusted: untrustedInputsSchema,
    },
  );
  return new Flow({ ...(options as Omit<FlowDefinition, 'steps'>), steps: [] });
}
