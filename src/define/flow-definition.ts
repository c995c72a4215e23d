// The options of `flow()`, and the untyped form of a flow and its steps that the rest of the package works with.

import type { z } from 'zod';
import type { JsonObject } from '../json/json.js';
import type { StepFunction } from '../protocol/operation-payloads.js';
import type { UndoTrigger } from '../protocol/undo.js';
import type { Agent } from './agent.js';
import type { Awaitable } from './call-context.js';
import type { Crew } from './crew-definition.js';
import type { Reminders } from './options/approval-options.js';
import type { FlowBudget } from './options/budget-options.js';
import type { Duration } from './options/duration.js';
import type { LlmOption } from './options/llm-option.js';
import type { StepOptions } from './steps/step-options.js';
import type { Trigger } from './steps/triggers.js';
import type { Tool } from './tool.js';

/**
 * How concurrent writes to one state field are combined. `append` keeps the entries that each step added to a list,
 * `sum` adds each step's change to a number, `assign` sets the keys that each step changed in an object, and `last`
 * keeps the write that finishes last. A function receives the field's current value, the value that this step wrote,
 * and the value that this step started from.
 */
export type Merge<Value = unknown> =
  'append' | 'sum' | 'assign' | 'last' | { merge(current: Value, mine: Value, base: Value): Awaitable<Value> }['merge'];

/** The options of `flow()`. */
export interface FlowOptions<Input extends z.ZodType, State extends z.ZodType, Label extends string> {
  /** The flow's name, which is also its Temporal workflow type. */
  name: string;
  /** The schema of the input, which is validated at the start and then frozen for the run. Default: any JSON object. */
  input?: Input;
  /**
   * The schema of the state: an object in which every field has a default or is optional. A worker remembers that a
   * large value has passed, so a refinement should depend on the value alone. With a refinement on the whole state, or
   * a record as the state, every write checks all fields. Default: a free-form record.
   */
  state?: State;
  /** Every label that the flow's steps can emit. */
  labels?: readonly Label[];
  /** How to combine concurrent writes, by field. Concurrent writes to any other field fail the run. */
  merge?: { [Field in keyof z.output<State>]?: Merge<z.output<State>[Field]> };
  /** The version of the state schema. Raise it for a change that new defaults do not cover. Default: 1. */
  stateVersion?: number;
  /** Functions that upgrade the state. The function under version N turns the state of version N - 1 into that of N. */
  migrations?: Readonly<Record<number, (state: JsonObject) => Awaitable<Record<string, unknown>>>>;
  /** Limits for one run of the flow, including its crews and sub-flows. Default: none. */
  budget?: FlowBudget<NoInfer<Label>>;
  /** The endings after which the flow's finished effects are undone, with those of its children. Default: none. */
  undoOn?: readonly UndoTrigger[];
  /** The label to emit when the flow is cancelled. Its steps clean up, and the run then ends as cancelled. */
  onCancelled?: NoInfer<Label>;
  /** The input fields that hold untrusted content: their names, or `true` for all. Default: none. */
  untrusted?: boolean | readonly (keyof z.output<Input> & string)[];
}

/** A flow's options and steps, without the generic types that `Flow` uses for inference. */
export interface FlowDefinition extends Omit<FlowOptions<z.ZodType, z.ZodType, string>, 'merge' | 'untrusted'> {
  merge?: Readonly<Record<string, Merge>>;
  untrusted?: boolean | readonly string[];
  steps: readonly StepDefinition[];
}

export type UsedDefinition = Crew | Agent | Tool | { kind: 'flow'; name: string; definition: FlowDefinition };

/** The options that belong to one kind of step, by the `Flow` method that adds it. */
interface OptionsByMethod {
  start: { effect?: 'once'; uses?: readonly UsedDefinition[] };
  listen: { effect?: 'once'; uses?: readonly UsedDefinition[] };
  router: { emit: string[] };
  crew: { crew: Crew };
  agent: { agent: Agent; thread?: string | true; output?: z.ZodType };
  flow: { flow: { definition: FlowDefinition } };
  action: { tool: Tool; onRejected?: string };
  humanFeedback: Reminders & {
    emit: string[];
    llm?: LlmOption;
    defaultOutcome?: string;
    schema?: z.ZodType;
    roles?: string[];
    clears?: string[] | Record<string, string[]>;
  };
  receive: { schema?: z.ZodType; untrusted?: boolean };
  sleep: object;
  end: { failed?: boolean; restart?: boolean; undo?: boolean };
}

export type StepMethod = keyof OptionsByMethod;

/** A step's name, kind and options, without generic types. */
export type StepDefinition = {
  [Method in StepMethod]: OptionsByMethod[Method] &
    StepOptions<Trigger, string> &
    Partial<Record<StepFunction, unknown>> & {
      method: Method;
      name: string;
      concurrency?: number;
      onItemError?: string;
      expiresIn?: Duration;
      onExpired?: string;
    };
}[StepMethod];
