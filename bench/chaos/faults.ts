// Injects one fault at a moment when it hurts, and keeps the log of the faults that were made.
import { on } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import type { FaultKind } from './fault-order.js';
import type { Fleet } from './fleet.js';
import type { Operator } from './operator.js';
import { UNDO_SUFFIX } from './orders.js';
import type { SeededRandom } from './random.js';
import type { IncomingCall, RecordingService } from './service.js';

export interface Fault {
  kind: FaultKind;
  /** The run whose call was in flight. */
  order: string;
  /** That call: `model`, `price`, or the name of a tool or an undo. */
  what: string;
  /** The worker that made that call. */
  worker: number;
  from: number;
  /** Unset for as long as the fault lasts. */
  until?: number;
  /** The time until the run next made a call, asked a question or ended. */
  resumeMs?: number;
}

/** Longer than a lease, so that others may take over the work before the worker wakes. */
const FREEZE_MS = 4500;
const STALL_MS = 5000;
/** Longer than a lease too, so that every claim has lapsed when the database is back. */
const DATABASE_DOWN_MS = 4000;
/** The longer cut also outlasts the timeouts of a workflow task and of a new connection to the store. */
const CUT_MS = [5000, 12_000];
/** The `once` tools, of which each has another client (Stripe's, axios and fetch), and any undo. */
const ONCE_CALLS = ['charge', 'ship', 'notify', UNDO_SUFFIX];
const TARGETS = ['model', 'reserve', 'notify', 'price', 'charge', 'ship', UNDO_SUFFIX];
/** After this long, a fault takes another call than the one that it prefers. */
const MAX_TARGET_WAIT_MS = 1500;
/** Undos come last in a run, and only in some runs, so a fault waits longer for one. */
const MAX_UNDO_WAIT_MS = 20_000;
/** These leave every process running, so no time to resume is taken. */
const UNTIMED: FaultKind[] = ['provider', 'sdk', 'cancel'];

export class Faults {
  readonly made: Fault[] = [];
  readonly #turns = new Map<FaultKind, number>();
  readonly #inOutage = new Set<FaultKind>();

  constructor(
    private readonly fleet: Fleet,
    private readonly service: RecordingService,
    private readonly operator: Operator,
    private readonly random: SeededRandom,
    /** Ends the waits for a call to aim at. */
    private readonly signal: AbortSignal,
  ) {
    service.on('call', ({ order }) => this.#noteProgress(order));
    operator.on('progress', (order) => this.#noteProgress(order));
  }

  /** Resolves when the fault is over. Several can be in progress at once. */
  async inject(kind: FaultKind): Promise<void> {
    const { fleet, operator } = this;
    const turn = this.#turns.get(kind) ?? Math.floor(this.random('first', kind) * 60);
    this.#turns.set(kind, turn + 1);
    const inTurn = <Choice>(choices: Choice[]) => choices[turn % choices.length] as Choice;
    const hitWorker = (harm: (worker: number) => Promise<void>) =>
      this.#strike(
        kind,
        ({ worker }) => fleet.canSpare(worker),
        inTurn(TARGETS),
        ({ worker }) => harm(worker),
      );

    switch (kind) {
      case 'kill':
        return hitWorker((worker) => fleet.kill(worker));
      case 'deploy':
        return hitWorker((worker) => fleet.deploy(worker));
      case 'freeze':
        return hitWorker((worker) => fleet.freeze(worker, FREEZE_MS));
      case 'cut-store':
        return hitWorker((worker) => fleet.cutOff(worker, 'store', inTurn(CUT_MS)));
      case 'cut-temporal':
        return hitWorker((worker) => fleet.cutOff(worker, 'temporal', inTurn(CUT_MS)));
      case 'stall':
        return this.#stall();
      case 'server':
        return this.#causeOutage(kind, inTurn(TARGETS), () => fleet.killServer());
      case 'database':
        return this.#causeOutage(kind, inTurn(TARGETS), () => fleet.restartDatabase(DATABASE_DOWN_MS));
      case 'provider':
        return this.#strike(
          kind,
          ({ what }) => what === 'model',
          'model',
          async (call) => call.failWith(inTurn([429, 500, 503, 'reset'] as const)),
        );
      case 'sdk':
        return this.#strike(
          kind,
          ({ what }) => ONCE_CALLS.some((name) => what.endsWith(name)),
          inTurn(ONCE_CALLS),
          async (call) => call.failWith(inTurn([502, 'reset', 'silence'] as const)),
        );
      case 'cancel':
        return this.#strike(
          kind,
          ({ order }) => !operator.cancelled.has(order),
          inTurn(TARGETS),
          // After `reserve`, a run always asks for an approval.
          async ({ order, what }) =>
            what === 'reserve' && this.random('moment', order) < 0.7
              ? operator.cancelWithNextDecision(order)
              : operator.cancel(order),
        );
    }
  }

  /** Harms a call at the worst moment, when the service has received it and the worker has no reply yet. */
  async #strike(
    kind: FaultKind,
    canHit: (call: IncomingCall) => boolean,
    preferred: string,
    harm: (call: IncomingCall) => Promise<void>,
  ): Promise<void> {
    const patienceEnds = Date.now() + (preferred === UNDO_SUFFIX ? MAX_UNDO_WAIT_MS : MAX_TARGET_WAIT_MS);
    for await (const [call] of this.#watchCalls(this.signal)) {
      if (call.isHit || !canHit(call) || (!call.what.endsWith(preferred) && Date.now() < patienceEnds)) continue;
      // A call takes one fault, so that faults which wait at the same time do not all fall on the same run.
      call.isHit = true;
      return kind === 'stall' ? harm(call) : this.#log(kind, call, () => harm(call));
    }
  }

  async #log(kind: FaultKind, { order, what, worker }: IncomingCall, harm: () => Promise<void>): Promise<void> {
    const fault: Fault = { kind, order, what, worker, from: Date.now() };
    this.made.push(fault);
    await harm();
    fault.until = Date.now();
  }

  #causeOutage(kind: FaultKind, target: string, harm: () => Promise<void>): Promise<void> {
    return this.#strike(
      kind,
      () => !this.#inOutage.has(kind),
      target,
      async () => {
        this.#inOutage.add(kind);
        await harm();
        this.#inOutage.delete(kind);
      },
    );
  }

  /** Has `reserve` block its worker. The reply that tells it to is held until another run's call is in flight there. */
  async #stall(): Promise<void> {
    const { fleet } = this;
    const canHit = ({ what, worker }: IncomingCall) => what === 'reserve' && fleet.canSpare(worker);
    let hasBlocked = false;
    const block = async (call: IncomingCall): Promise<void> => {
      const bystander = this.#awaitCallFrom(call.worker);
      call.replyWith(bystander.then(() => ({ blockMs: STALL_MS })));
      await bystander;
      hasBlocked = await fleet.awaitBlocking(call.worker);
      if (hasBlocked) await this.#log('stall', call, () => sleep(STALL_MS));
    };
    // The call may be aborted before it has its reply, as when its run is cancelled. That is no stall, and is not logged.
    while (!hasBlocked && !this.signal.aborted)
      await this.#strike('stall', canHit, 'reserve', (call) => fleet.whileUnhealthy(call.worker, () => block(call)));
  }

  async #awaitCallFrom(worker: number): Promise<void> {
    for await (const [call] of this.#watchCalls(AbortSignal.timeout(MAX_TARGET_WAIT_MS)))
      if (call.worker === worker) return;
  }

  async *#watchCalls(signal: AbortSignal): AsyncGenerator<[IncomingCall]> {
    try {
      yield* on(this.service, 'call', { signal }) as AsyncIterable<[IncomingCall]>;
    } catch (error) {
      if (!signal.aborted) throw error;
    }
  }

  #noteProgress(order: string): void {
    for (const fault of this.made)
      if (fault.order === order && !UNTIMED.includes(fault.kind)) fault.resumeMs ??= Date.now() - fault.from;
  }
}
