// Starts one run, answers its requests until it ends, and perhaps undoes it, as a human operator would.
import { EventEmitter } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Client, PendingRequest, Run, RunResult } from 'evercrew/client';
import type { Fleet } from './fleet.js';
import { getUndoTrigger, PROPOSED_AMOUNT } from './orders.js';
import type { SeededRandom } from './random.js';
import type { RecordingService } from './service.js';

const REJECTED_SHARE = 0.2;
const EDITED_SHARE = 0.4;
const UNDONE_SHARE_OF_CANCELS = 0.5;

export interface UnknownOutcome {
  order: string;
  tool: string;
  /** When the operator first saw the request. */
  at: number;
  answer?: 'done' | 'retry';
}

/** Emits `progress` when a run asks a question or ends. */
export class Operator extends EventEmitter<{ progress: [order: string] }> {
  /** By request id. */
  readonly unknown = new Map<string, UnknownOutcome>();
  readonly results = new Map<string, RunResult>();
  /** The results of the runs that `run.undo()` started, by order. */
  readonly undoResults = new Map<string, RunResult>();
  /** The orders that a `cancel` fault has chosen. */
  readonly cancelled = new Set<string>();
  readonly #cancelsDue = new Set<string>();

  constructor(
    private readonly client: Client,
    private readonly service: RecordingService,
    private readonly fleet: Fleet,
    private readonly random: SeededRandom,
    private readonly signal: AbortSignal,
  ) {
    super();
  }

  approves(order: string, tool: string): boolean {
    return this.random('decision', order, tool) >= REJECTED_SHARE;
  }

  cancelsWithUndo(order: string): boolean {
    return this.random('undo', order) < UNDONE_SHARE_OF_CANCELS;
  }

  async attend(order: string): Promise<void> {
    await this.#follow(order, this.results, () => this.client.start('fulfil', { order }, { id: order }));
    if (getUndoTrigger(order) === 'request')
      await this.#follow(order, this.undoResults, async () => (await this.client.get(order)).undo());
  }

  async #follow(order: string, results: Map<string, RunResult>, start: () => Promise<Run>): Promise<void> {
    const { signal } = this;
    let run: Run | undefined;
    while (!signal.aborted && !results.has(order)) {
      await this.#retry(async () => {
        run ??= await start();
        const request = await run.nextRequest({ signal }).catch((error: { code?: string }) => {
          if (error.code !== 'run_closed') throw error;
        });
        this.emit('progress', order);
        if (request) await this.#answer(run, order, request);
        else results.set(order, await run.result({ signal }));
      });
    }
  }

  async cancel(order: string): Promise<void> {
    this.cancelled.add(order);
    await this.#retry(async () => (await this.client.get(order)).cancel({ undo: this.cancelsWithUndo(order) }));
  }

  /** Has the cancel race with the run's next approval or rejection. */
  cancelWithNextDecision(order: string): void {
    this.cancelled.add(order);
    this.#cancelsDue.add(order);
  }

  /** Whatever fails is tried again, as the server may be down. The signal bounds it. */
  async #retry(action: () => Promise<void>): Promise<void> {
    while (!this.signal.aborted) {
      try {
        return await action();
      } catch {
        await sleep(200);
      }
    }
  }

  async #answer(run: Run, order: string, request: PendingRequest): Promise<unknown> {
    const { id, tool = '' } = request;
    const name = `${order}/${tool}`;
    if (request.kind === 'approval') {
      if (this.#cancelsDue.delete(order)) void sleep(200 * this.random('race', order)).then(() => this.cancel(order));
      if (!this.approves(order, tool)) return run.reject(request, { comment: 'Not this one.' });
      const isEdited = this.random('edit', name) < EDITED_SHARE;
      const amount = isEdited ? Math.floor(PROPOSED_AMOUNT * this.random('amount', name)) : PROPOSED_AMOUNT;
      this.service.approved.set(name, amount);
      return run.approve(request, isEdited ? { args: { amount } } : {});
    }
    // The operator believes that an undo has failed, so one that did take place shows as a duplicate.
    if (request.kind === 'error') return run.answer(request, 'retry');
    const unknown = this.unknown.get(id) ?? { order, tool, at: Date.now() };
    this.unknown.set(id, unknown);
    // "It did not happen" is true only once no frozen or stalled worker can still make the call.
    if (!this.service.effects.has(name)) await this.fleet.awaitAllAwake();
    const ticket = this.service.tickets.get(name);
    unknown.answer = ticket === undefined ? 'retry' : 'done';
    return run.answer(request, unknown.answer, ticket === undefined ? {} : { data: { ticket } });
  }
}
