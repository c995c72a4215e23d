import type { z } from 'zod';
import type { Llm } from '../models/types.js';
import type { Json } from '../plan/json.js';
import type { CrewResult } from '../plan/run.js';
import type { Agent } from './agent.js';
import type { CallContext } from './context.js';
import type { Crew } from './crew.js';
import type { Awaitable, Duration } from './options.js';
import type { Tool } from './tool.js';

/** What every function of a step is given. */
export interface StepContext<Input = unknown, State = unknown, Payload = unknown> extends CallContext {
  /** Frozen for the run. */
  input: Readonly<Input>;
  /** Change it by assignment. It holds JSON only. */
  state: State;
  /** The result of the step that triggered this one; after `and`, the results by step name. */
  payload: Payload;
  /** Which visit of this step this is, from 1, as `maxAttempts` counts them. */
  attempt: number;
  /** Adds a `step.published` event, with up to 4 KB of data. */
  publish(name: string, data?: Json): void;
}

export interface Retry {
  /** Tries in all. */
  attempts: number;
  /** The first pause; each later one is twice as long. Default: `'1s'`. */
  delay?: Duration;
  /** Default: `'1m'`. */
  maxDelay?: Duration;
  /** Error codes that are not retried. */
  except?: readonly string[];
}

export interface StepOptions<On, Label extends string> {
  /** Earlier steps, labels, `or(...)` or `and(...)`. Default: the step runs at kickoff. */
  on?: On;
  /** The most visits in a run. Every loop needs a step that sets this. */
  maxAttempts?: number | 'unlimited';
  /** Where to go instead of a visit beyond `maxAttempts`. */
  onExhausted?: Label;
  /** Labels that renew `maxAttempts`. */
  resetOn?: Label | readonly Label[];
  /** Tries within one visit, or for each item. Default: 1, or 3 for an action whose tool is `read` or `idempotent`. */
  retry?: number | Retry;
  /** The longest that one try, or one item's, may take. Default: `'10m'` for code, the tool's own for an action, else no limit. */
  timeout?: Duration;
  /** Where to go on an error: one label, or labels by error code, with `default` for the rest. */
  onError?: Label | Readonly<Record<string, Label>>;
  /** Stops retries and `onError` loops once the same error has come this often in a row. */
  maxRepeatedErrors?: number;
  onRepeatedError?: Label;
  /** How long an `and` waits for its other branches after the first. */
  joinTimeout?: Duration;
  onJoinTimeout?: Label;
}

export interface CodeStep<Context, Result> {
  /** Its result is the payload of its listeners. It may run again after a crash. */
  run(context: Context): Awaitable<Result>;
  /** It never runs again unasked: after a crash in mid-run, a person decides. */
  effect?: 'once';
}

export interface RouterStep<Context, Emit extends string> {
  emit: readonly Emit[];
  /** Picks one of `emit`. It cannot change the state. */
  run(context: Context): Awaitable<NoInfer<Emit>>;
}

export interface ItemError<Item = unknown> {
  index: number;
  item: Item;
  code: string;
  message: string;
}

type IfEach<Item, Each, Single> = [Item] extends [never] ? Single : Each;
export type WithItem<Context, Item> = Context & IfEach<Item, { item: Item; index: number }, unknown>;
export type WorkResult<Item, Result> = IfEach<Item, Result[], Result>;

export interface WorkStep<Context, Label extends string, Item, Result> {
  /** Runs the step once for each item. Write it before the functions that use `item`, so that its type is known. */
  each?(context: Context): Awaitable<readonly Item[]>;
  /** Items at a time, up to 100. Default: 5. */
  concurrency?: number;
  /**
   * `fail` stops at the first failed item. `skip` carries on without it. A label carries on, saves, and then
   * routes there. Default: `fail`.
   */
  onItemError?: 'fail' | 'skip' | Label;
  /** Puts the result into the state. With `each`, `results` keeps the order of the items that succeeded. */
  save?(context: Context & IfEach<Item, { results: Result[]; errors: ItemError<Item>[] }, { result: Result }>): unknown;
}

export interface CrewStep<Context, Label extends string, Item, Output>
  extends WorkStep<Context, Label, Item, CrewResult<Output>> {
  crew: Crew<Output>;
  /** Values for the crew's placeholders. Default: the flow's input. */
  inputs?(context: WithItem<Context, Item>): Awaitable<Record<string, unknown>>;
}

export interface AgentResult<Output = string> {
  /** The parsed value under an output schema, else the text. */
  output: Output;
  raw: string;
}

export interface AgentStep<Context, Label extends string, Item, Output>
  extends WorkStep<Context, Label, Item, AgentResult<NoInfer<Output>>> {
  /** Its placeholders are filled from the flow's input. */
  agent: Agent;
  prompt: string | ((context: WithItem<Context, Item>) => Awaitable<string>);
  /** Steps with the same thread name continue one conversation; `true` names it after the step. */
  thread?: string | true;
  /** The answer must be JSON that fits this schema. */
  output?: z.ZodType<Output>;
}

export interface FlowResult<Output = unknown> {
  /** The name of the `end` step that was reached. */
  outcome?: string;
  output: Output;
}

export interface FlowStep<Context, Label extends string, Item, Given, Output>
  extends WorkStep<Context, Label, Item, FlowResult<Output>> {
  flow: { readonly kind: 'flow'; readonly types?: { given: Given; output: Output } };
  /** The sub-flow's input. Default: this flow's input. */
  inputs?(context: WithItem<Context, Item>): Awaitable<NoInfer<Given>>;
}

export interface ActionStep<Context, Label extends string, Item, Schema extends z.ZodType, Result>
  extends WorkStep<Context, Label, Item, Result> {
  tool: Tool<Schema, Result>;
  /** Default: no arguments. */
  args?(context: WithItem<Context, Item>): Awaitable<z.input<Schema>>;
  onRejected?: Label;
  /** Where to go when the approval expires. */
  onExpired?: Label;
}

export interface Feedback<Label extends string = string> {
  label: Label;
  /** The person's comment, or their whole reply when it was not a label. */
  comment?: string;
  data?: Json;
}

interface Expiry<Label extends string> {
  /** Default: it waits for ever. */
  expiresIn?: Duration;
  onExpired?: Label;
}

export interface FeedbackStep<Context, Label extends string, Emit extends Label> extends Expiry<Label> {
  /** What the person is shown. */
  message: string | ((context: Context) => Awaitable<string>);
  emit: readonly Emit[];
  /** The model that sorts a free-text reply into `emit`. */
  llm?: Llm;
  /** The label for a reply that is blank or matches none. Default: the person is asked again. */
  defaultOutcome?: NoInfer<Emit>;
  save?(context: Context & { feedback: Feedback<NoInfer<Emit>> }): unknown;
}

export interface ReceiveStep<Context, Label extends string, Data> extends Expiry<Label> {
  /** A message that does not fit is set aside, with the reason in `status`, and the step keeps waiting. */
  schema?: z.ZodType<Data>;
  /** The data is outside content, and taints whatever derives from it. Default: false. */
  untrusted?: boolean;
  save?(context: Context & { data: NoInfer<Data> }): unknown;
}

export interface SleepStep<Context> {
  for: Duration | ((context: Context) => Awaitable<Duration>);
}

export interface EndStep<Context, Output> {
  /** The run's output. Default: null. */
  output?(context: Context): Awaitable<Output>;
  /** The run ends as failed. Default: false. */
  failed?: boolean;
  /** The run starts over on the newest definition, with its state. Default: false. */
  restart?: boolean;
}
