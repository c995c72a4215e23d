// A Scope is one location in a run, such as a step, a task or a turn. It gives the work there its idempotency key, and
// holds that work's progress as plain JSON ("notes"). Continue-as-new carries the notes to the next execution, which
// runs the same code from the top: `remember` skips what has finished, and `note` restores each loop's counters.
//
// The names given to `within`, `note` and `remember`, and the shapes of the values, are therefore a stored format.

import { getOwn, type Json } from '../../json/json.js';
import type { CallLocation } from '../../protocol/call-envelope.js';
import { throwFailure } from '../../protocol/failure.js';
import type { OperationCall, OperationName, OperationResult } from '../../protocol/operations.js';
import type { Settlement, WaitSpec } from '../../protocol/requests.js';
import { createEventDraft, type EventPayloads, type EventType } from '../../protocol/run-events.js';
import type { Notice, Plan, RunArguments, RunInfo } from '../../protocol/run-types.js';
import type { SearchAttributeMode } from '../../protocol/search-attributes.js';
import type { Spend } from '../../protocol/usage.js';
import type { DrainGate } from './drain-gate.js';
import type { EarlyOutcomes } from './early-outcomes.js';
import type { EventOutbox } from './event-outbox.js';
import { Halted, type HaltFlag } from './halt.js';
import type { InFlightLimiter } from './in-flight-limiter.js';
import type { TaskBoundaries } from './task-boundaries.js';
import type { TurnStop } from './turn-stop.js';

const NESTED_SCOPE_PREFIX = 'in ';
const RESULT_PREFIX = 'did ';

export type Notes = Record<string, unknown>;

export interface ScopeLocation {
  /** The idempotency key: the run's key followed by the logical path to this scope. */
  key: string;
  /** A fork starts a new epoch. Failures and decisions that were recorded under another epoch are not reused. */
  epoch: string;
  /** The attempt number of each enclosing step, such as `1.2`. */
  attempt: string;
  /** The path as events and `status` show it. */
  source: string;
  halt: HaltFlag;
}

/** What all scopes share, whether their code runs in a workflow or in a segment. See `protocol/segments.ts`. */
interface SharedContext {
  info: RunInfo;
  readonly outbox: EventOutbox;
  updateSpend(spend: Spend): void;
  markStatusChanged(): void;
}

/** What the scopes of a segment share. The worker's `SegmentRun` implements it. */
export interface SegmentContext extends SharedContext {
  callOperation<Name extends OperationName>(
    call: OperationCall<Name>,
    options: SegmentCallOptions,
  ): Promise<OperationResult<Name>>;
  /** Ends the segment once its calls in flight have ended. It never resolves: the workflow runs the caller again. */
  returnToWorkflow(): Promise<never>;
}

export interface SegmentCallOptions {
  taskQueue?: string;
  timeoutMs?: number;
}

/** What the scopes of a workflow share. `WorkflowRun` implements it. */
export interface WorkflowContext extends SharedContext {
  readonly args: RunArguments;
  readonly drainGate: DrainGate;
  readonly limiter: InFlightLimiter;
  readonly taskBoundaries: TaskBoundaries;
  readonly earlyOutcomes: EarlyOutcomes;
  readonly turnStop: TurnStop;
  /** The activity types that are known to be too slow for a local activity. */
  readonly slowCalls: Set<string>;
  /** The keys of the children that were stopped, and then cleaned up or undid effects. Their work cannot be tried again. */
  readonly compensatedKeys: string[];
  /** How many wake signals this execution has received. */
  readonly wakeCount: number;
  readonly searchAttributes: {
    readonly isEnabled: boolean;
    /** Takes the mode that a local activity of the current workflow task has reported. */
    noteMode(mode: SearchAttributeMode): void;
    /** Says that the current stage will last, so that it need not be written after a delay. */
    expectLongStage(): void;
  };
  /**
   * The running flow or crew sets this, so that `status` can show its plan, active steps or tasks, and state. `key` is
   * that of a flow's work since its latest restart, which is what a declared undo covers.
   */
  progressView: { plan?: Plan; key?: string; stage: () => string[]; state?: () => Json };
  /** Has the root open a wait for a decision or a message. Without `halt`, only a cancellation interrupts the wait. */
  awaitSettlement(spec: WaitSpec, halt?: HaltFlag): Promise<Settlement>;
  /** Whether this workflow is waiting for a decision or a message whose key is under `key`. */
  hasOpenWaitUnder(key: string): boolean;
  /** Shows in `status` why the work at `key` is not moving. Without a notice, it removes the current one. */
  setNotice(key: string, notice?: Notice): void;
  /** Withdraws the waits and notices at and under `key`. */
  withdrawUnder(key: string): void;
  /** Says that a clean-up or an undo begins. From then on the workflow neither continues as new nor is suspended. */
  beginCompensation(): void;
}

export class Scope {
  constructor(
    readonly run: WorkflowContext | SegmentContext,
    readonly location: ScopeLocation,
    private readonly notes: Notes,
  ) {}

  /** Present if this scope's code runs on a worker, where it can use nothing of Temporal's workflow API. */
  get segment(): SegmentContext | undefined {
    return 'returnToWorkflow' in this.run ? this.run : undefined;
  }

  /** For code that never runs in a segment. */
  get workflow(): WorkflowContext {
    if ('returnToWorkflow' in this.run) throwFailure('internal', `The work at ${this.source} needs its workflow.`);
    return this.run;
  }

  get key(): string {
    return this.location.key;
  }

  get source(): string {
    return this.location.source;
  }

  get callLocation(): CallLocation {
    const { key, epoch, attempt, source } = this.location;
    return { key, epoch, attempt, source };
  }

  /** Returns the nested scope of this name, which has its own notes and, by default, a longer key. */
  within(name: string, changes: Partial<ScopeLocation> = {}): Scope {
    const notes = this.note<Notes>(NESTED_SCOPE_PREFIX + name, () => ({}));
    return new Scope(this.run, { ...this.location, key: `${this.key}/${name}`, ...changes }, notes);
  }

  /** Returns a scope that shares this one's notes and has a different location. */
  with(changes: Partial<ScopeLocation>): Scope {
    return new Scope(this.run, { ...this.location, ...changes }, this.notes);
  }

  /** Returns the note of this name, and creates it on first use. The caller may change the value in place. */
  note<Value>(name: string, create: () => Value): Value {
    if (!this.hasNote(name)) this.notes[name] = create();
    return this.notes[name] as Value;
  }

  /** Runs `work` once, in a nested scope, and returns the remembered result on every later call. */
  async remember<Value>(name: string, work: (scope: Scope) => Promise<Value>): Promise<Value> {
    const remembered = getOwn(this.notes, RESULT_PREFIX + name) as { value: Value } | undefined;
    if (remembered) return remembered.value;
    const value = await work(this.within(name));
    this.clearWithin(name);
    this.notes[RESULT_PREFIX + name] = { value };
    return value;
  }

  /** Returns what `remember` has kept under this name, if its work has ended. */
  findRemembered<Value>(name: string): Value | undefined {
    return (getOwn(this.notes, RESULT_PREFIX + name) as { value: Value } | undefined)?.value;
  }

  hasNote(name: string): boolean {
    return Object.hasOwn(this.notes, name);
  }

  deleteNote(name: string): void {
    delete this.notes[name];
  }

  /** For a segment's top scope, whose notes are those that the workflow sent. */
  getNotes<Shape extends Notes>(): Shape {
    return this.notes as Shape;
  }

  /** Takes over the notes that a segment made in its own copy of this scope. */
  adoptNotes(notes: Notes): void {
    Object.assign(this.notes, notes);
  }

  /** Whether any work has begun in the nested scope of this name. */
  hasBegunWithin(name: string): boolean {
    return this.hasNote(NESTED_SCOPE_PREFIX + name);
  }

  /** Deletes all notes of the nested scope of this name, so that finished work does not grow the snapshot. */
  clearWithin(name: string): void {
    this.deleteNote(NESTED_SCOPE_PREFIX + name);
  }

  /** Whether the nested scope of this name, or any scope beneath it, has remembered a result. */
  hasResultsWithin(name: string): boolean {
    const hasResults = (notes: Notes): boolean =>
      Object.entries(notes).some(
        ([key, value]) =>
          key.startsWith(RESULT_PREFIX) || (key.startsWith(NESTED_SCOPE_PREFIX) && hasResults(value as Notes)),
      );
    return hasResults((getOwn(this.notes, NESTED_SCOPE_PREFIX + name) ?? {}) as Notes);
  }

  /** Queues an event. The store drops a second event with the same location, type and `idSuffix` as a duplicate. */
  emit<Type extends EventType>(type: Type, payload: EventPayloads[Type], idSuffix: string | number = ''): void {
    this.run.outbox.addEvent(createEventDraft(this.location, type, payload, Date.now(), idSuffix));
  }

  /** Call this before beginning any new work. */
  throwIfHalted(): void {
    if (this.location.halt.raised) throw new Halted();
  }

  /**
   * Like `throwIfHalted`, but lets work go on that had begun before continue-as-new, since it may have had an effect.
   */
  beginUnlessHalted(): void {
    this.note('begun', () => {
      this.throwIfHalted();
      return true;
    });
  }
}
