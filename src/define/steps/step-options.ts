// The options and results of each kind of flow step, as users write them. A visit is one execution of a step after its
// trigger fires. A visit may take several attempts, and a loop visits a step several times.

import type { z } from 'zod';
import type { Json } from '../../json/json.js';
import type { FileRef } from '../../protocol/file-refs.js';
import type { CrewResult } from '../../protocol/run-types.js';
import type { Agent } from '../agent.js';
import type { Awaitable, CallContext } from '../call-context.js';
import type { Crew } from '../crew-definition.js';
import type { Reminders } from '../options/approval-options.js';
import type { Zod4Schema } from '../options/check-options.js';
import type { Duration } from '../options/duration.js';
import type { LlmOption } from '../options/llm-option.js';
import type { WithNeededInputs } from '../placeholder-types.js';
import type { RunToEnd } from '../run-generator.js';
import type { AsJson } from '../schema/as-json.js';
import type { Tool } from '../tool.js';

/** The failure that led a flow to a label. */
export interface StepError {
  /** The name of the step that failed. */
  step: string;
  /** The error's stable code, such as `rejected` or `expired`. */
  code: string;
  /** The error's message. */
  message: string;
  /** The comment of the person who rejected the call. */
  comment?: string;
}

/** The context that every function of a step receives. */
export interface StepContext<Input = unknown, State = unknown, Payload = unknown> extends CallContext {
  /** The flow's input, which is frozen for the run. */
  input: Readonly<Input>;
  /** The flow's state, which holds only JSON. Change it by assignment. */
  state: State;
  /** The result of the step that triggered this one. After `and(...)`, it holds the results by step name. */
  payload: Payload;
  /** Set on the path from a label that a failure led to, as with `onError`, `onRejected` or `onExpired`, up to the next label. */
  error?: StepError;
  /** The number of this visit to the step, from 1. `maxAttempts` limits this number. */
  attempt: number;
  /** Emits a `step.published` event with up to 4 KB of data. */
  publish(name: string, data?: Json): void;
}

/** The retry policy for one visit to a step. */
export interface Retry {
  /** The total number of attempts, including the first. */
  attempts: number;
  /** The first backoff delay. Each later delay is twice as long. Default: `'1s'`. */
  delay?: Duration;
  /** The longest backoff delay. Default: `'1m'`. */
  maxDelay?: Duration;
  /** Error codes that are not retried. The name of an error's class, or of a class that it extends, matches too. */
  except?: readonly string[];
}

/** The options that every kind of step accepts. */
export interface StepOptions<On, Label extends string> {
  /** The trigger: an earlier step, a label, `or(...)` or `and(...)`. Default: the step runs at kickoff. */
  on?: On;
  /** The maximum number of visits in one run. Every loop needs a step that sets this limit. Default: no limit. */
  maxAttempts?: number | 'unlimited';
  /** The label to emit instead of a visit beyond `maxAttempts`. Default: the run fails. */
  onExhausted?: Label;
  /** Labels that reset the count of visits for `maxAttempts`. */
  resetOn?: Label | readonly Label[];
  /**
   * The number of attempts in one visit, or for each item. Default: 1, or 3 for an action whose tool is `read` or
   * `idempotent`.
   */
  retry?: number | Retry;
  /**
   * The time limit for one attempt of the step or of one item. With `uses`, it limits each stretch of the function's
   * own work, and not its waits for calls. Default: `'10m'` for code, the tool's own for an action, else no limit.
   */
  timeout?: Duration;
  /**
   * The label to emit on an error, or labels by error code with `default` for all other codes. Default: the run fails.
   */
  onError?: Label | Readonly<Record<string, Label>>;
  /** Stops retries and `onError` loops once the same error has occurred this many times in a row. Default: no limit. */
  maxRepeatedErrors?: number;
  /** The label to emit at `maxRepeatedErrors`. Default: the run fails. */
  onRepeatedError?: Label;
  /** How long `and(...)` waits for its other branches after the first has finished. Default: for ever. */
  joinTimeout?: Duration;
  /** The label to emit at `joinTimeout`. Default: the run fails. */
  onJoinTimeout?: Label;
}

/** The options of a `.start` or `.listen` step. */
export interface CodeStep<On, Label extends string, Context, Result, Uses extends readonly unknown[] = never>
  extends StepOptions<On, Label> {
  /** The crews, agents, tools and flows that the function may run with `call`. Default: none. */
  uses?: Uses;
  /** The step's function. Its result is the payload of the step's listeners. It may run again after a crash. */
  run(context: Context): Generator<unknown, Result> | AsyncGenerator<unknown, Result> | Awaitable<Result>;
  /**
   * With `once`, the function is never repeated automatically: if a worker crashes during it, a person decides.
   * Default: it runs again.
   */
  effect?: 'once';
}

/** The options of a `.router` step. */
export interface RouterStep<On, Label extends string, Context, Emit extends string> extends StepOptions<On, Label> {
  /** The labels that the router may pick. */
  emit: readonly Emit[];
  /** Returns one of the labels in `emit`. The function cannot change the state. */
  run(context: Context): Awaitable<NoInfer<Emit>>;
}

/** An item of `each` that failed. */
export interface ItemError<Item = unknown> {
  /** The item's position in the list, from 0. */
  index: number;
  /** The item, as `each` returned it. */
  item: Item;
  /** The error's stable code. */
  code: string;
  /** The error's message. */
  message: string;
}

type IfEach<Item, Each, Single> = [Item] extends [never] ? Single : Each;
export type WithItem<Context, Item> = Context & IfEach<Item, { item: Item; index: number }, unknown>;
export type WorkStepResult<Item, Result> = IfEach<Item, Result[], Result>;

/** The options of the steps that can fan out over a list: `crew`, `agent`, `flow` and `action`. */
export interface WorkStep<On, Label extends string, Context, Item, Result> extends StepOptions<On, Label> {
  /**
   * Runs the step once for each item. Write `each` before the functions that use `item`, so its type is inferred. An
   * item's functions get a list or object of over 100 entries from the state as a `Proxy`. If `structuredClone` rejects
   * one, the function is called again with plain copies.
   */
  each?(context: Context): Awaitable<readonly Item[]>;
  /** How many items run at once, up to 100. Default: 5. */
  concurrency?: number;
  /**
   * What happens when an item fails. `fail` stops at the first failure, and `skip` continues without the item. With a
   * label, the step continues, saves, and then emits the label. Default: `fail`.
   */
  onItemError?: 'fail' | 'skip' | Label;
  /** Writes the result to the state. With `each`, `results` holds the successful items' results in order. */
  save?(context: Context & IfEach<Item, { results: Result[]; errors: ItemError<Item>[] }, { result: Result }>): unknown;
}

/** The options of a `.crew` step. */
export interface CrewStep<On, Label extends string, Context, Item, Output, Needed extends string, Given>
  extends WorkStep<On, Label, Context, Item, CrewResult<AsJson<Output>>> {
  /** The crew to run. */
  crew: Crew<Output, Needed>;
  /** Values for the crew's placeholders. Default: the flow's input. */
  inputs?(context: WithItem<Context, Item>): Awaitable<WithNeededInputs<Needed, Given>>;
}

/** The result of an `.agent` step. */
export interface AgentResult<Output = string> {
  /** The parsed answer if the step has an `output` schema, or else the answer as text. */
  output: Output;
  /** The answer as text. */
  raw: string;
}

/** The options of an `.agent` step. */
export interface AgentStep<On, Label extends string, Context, Item, Output>
  extends WorkStep<On, Label, Context, Item, AgentResult<AsJson<NoInfer<Output>>>> {
  /** The agent to run. Its placeholders are filled from the flow's input. */
  agent: Agent;
  /** The prompt for the agent. */
  prompt: string | ((context: WithItem<Context, Item>) => Awaitable<string>);
  /** Returns the uploads that the model gets with the prompt. Default: none. */
  inputFiles?(context: WithItem<Context, Item>): Awaitable<FileRef | readonly FileRef[] | undefined>;
  /**
   * Steps with the same thread name continue one conversation. `true` uses the step's name. Default: each visit begins
   * a new one.
   */
  thread?: string | true;
  /** The answer must be JSON that fits this schema. */
  output?: Zod4Schema<Output>;
}

/** The result of a `.flow` step. */
export interface FlowResult<Output = unknown, Outcome extends string = string> {
  /** The name of the `end` step that was reached. */
  outcome?: Outcome;
  /** The sub-flow's output. */
  output: Output;
}

/** The options of a `.flow` step. */
export interface FlowStep<On, Label extends string, Context, Item, Given, Output, Outcome extends string>
  extends WorkStep<On, Label, Context, Item, FlowResult<Output, Outcome>> {
  /** The flow to run. */
  flow: { readonly kind: 'flow'; readonly types?: { given: Given; output: Output } };
  /** The sub-flow's input. Default: this flow's parsed input, to which no transform is applied a second time. */
  inputs?(context: WithItem<Context, Item>): Awaitable<NoInfer<Given>>;
}

/** The options of an `.action` step. */
export interface ActionStep<On, Label extends string, Context, Item, Schema extends z.ZodType, Result>
  extends WorkStep<On, Label, Context, Item, AsJson<RunToEnd<Result>>> {
  /** The tool to call. */
  tool: Tool<Schema, Result>;
  /** The tool's arguments. Default: none, for a tool that needs none. */
  args?(context: WithItem<Context, Item>): Awaitable<z.input<Schema>>;
  /** The label to emit when the approval is rejected. Default: the run fails. */
  onRejected?: Label;
  /** The label to emit when the approval request expires. Default: the run fails. */
  onExpired?: Label;
}

/** Makes `args` required unless the tool accepts an empty object. */
export type RequiredArgs<Schema> = Record<string, never> extends z.input<Schema> ? unknown : { args: unknown };

/** The result of a `.humanFeedback` step. */
export interface Feedback<Label extends string = string, Data = Json> {
  /** The label from `emit` that was chosen. */
  label: Label;
  /** The person's comment, or their whole reply when it was not a label. */
  comment?: string;
  /** What the person sent as `data`. */
  data?: Data;
}

/** With a schema, the data is sure to be there, unless the schema makes it optional. */
export type FeedbackResult<Label extends string, Data> = [Data] extends [never]
  ? Feedback<Label>
  : Feedback<Label, AsJson<Data>> & { data: AsJson<Data> };

/** The options of the steps that wait for a person or a message. */
interface WaitingStep<On, Label extends string> extends StepOptions<On, Label> {
  /** How long the step waits. Default: for ever. */
  expiresIn?: Duration;
  /** The label to emit after `expiresIn`. Default: the run fails. */
  onExpired?: Label;
}

/** The options of a `.humanFeedback` step. */
export interface FeedbackStep<On, Label extends string, Context, Emit extends Label, Field, Data>
  extends WaitingStep<On, Label>,
    Reminders {
  /** The message that the person is shown. */
  message: string | ((context: Context) => Awaitable<string>);
  /** The labels that the person may pick. */
  emit: readonly Emit[];
  /** The model that classifies a free-text reply as one of the labels in `emit`. */
  llm?: LlmOption;
  /** The label for a reply that is blank or matches no label. Default: the person is asked again. */
  defaultOutcome?: NoInfer<Emit>;
  /** The schema of the reply's `data`. A reply that does not fit is refused, and the request stays open. */
  schema?: Zod4Schema<Data>;
  /** Only approvers with one of these roles may answer. Default: any approver. */
  roles?: readonly string[];
  /**
   * State fields that are shown in full below the message, and whose taint the answer clears. List them by label, so
   * that only a label such as `approved` clears them. Default: none.
   */
  clears?: readonly Field[] | Partial<Record<NoInfer<Emit>, readonly Field[]>>;
  /** Writes the feedback to the state. */
  save?(context: Context & { feedback: FeedbackResult<NoInfer<Emit>, NoInfer<Data>> }): unknown;
}

/** The options of a `.receive` step. */
export interface ReceiveStep<On, Label extends string, Context, Data> extends WaitingStep<On, Label> {
  /** The schema of the message. An invalid message is set aside, with the reason in `status`, and the step waits on. */
  schema?: Zod4Schema<Data>;
  /** Marks the data as untrusted, so it taints whatever derives from it. Default: false. */
  untrusted?: boolean;
  /** Writes the data to the state. */
  save?(context: Context & { data: AsJson<NoInfer<Data>> }): unknown;
}

/** The options of a `.sleep` step. */
export interface SleepStep<On, Label extends string, Context> extends StepOptions<On, Label> {
  /** How long the step sleeps. */
  for: Duration | ((context: Context) => Awaitable<Duration>);
}

/** The options of an `.end` step. */
export interface EndStep<On, Label extends string, Context, Output> extends StepOptions<On, Label> {
  /** The run's output. Default: null. */
  output?(context: Context): Awaitable<Output>;
  /** Ends the run as failed. Default: false. */
  failed?: boolean;
  /** Restarts the run on the newest definition, and keeps its state. Default: false. */
  restart?: boolean;
  /** Undoes the flow's finished effects, with those of its children, before it ends. Default: false. */
  undo?: boolean;
}
