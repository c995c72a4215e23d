// Counts model requests against a run's budgets. A request is reserved before it goes out, and a reply is charged with
// its receipt. `RequestMeter` covers the rest: requests that a provider may have billed although no reply was recorded.

import type { ModelRequest, RequestMeterHooks, TokenCount } from '../../models/model-types.js';
import { calculateCost } from '../../models/prices.js';
import type { SqlStatement } from '../../store/database/database.js';
import type { RecordKinds } from '../../store/records.js';
import { observeCost } from '../../telemetry/observe-calls.js';
import type { OperationContext } from '../operation-context.js';
import { loadTenantLimits } from '../tenants/load-limits.js';
import { buildCharge, reserveModelCall } from './spend.js';

type SentRecord = RecordKinds['sent'];
type SentRequest = Required<NonNullable<SentRecord['request']>>;

const CHARACTERS_PER_TOKEN = 4;

const getRecordName = ({ call }: OperationContext, key: string): string => `${call.run.key}|${key}`;

/**
 * Has a call's first request reserved and recorded as sent in the commit of its claim, which saves a commit. It returns
 * false, and does nothing, if a budget could forbid the request. `key` is the key of the call's receipt.
 */
export async function recordWithClaim(context: OperationContext, key: string, model: string): Promise<boolean> {
  const { store, call } = context;
  const admission = store.spendCounters.buildUnlimitedAdmission(call.run);
  if (!admission || (await loadTenantLimits(context)).cost) return false;
  const json = JSON.stringify({ attempt: 1, request: { model } } satisfies SentRecord);
  const record = await store.records.buildPutUnlessClaimed(
    'sent',
    getRecordName(context, key),
    call.run.key,
    json,
    key,
  );
  context.deferWrites([...admission, record]);
  return true;
}

/** A request without a reply reports no usage, so its input is estimated from its length. Files are left out. */
export function estimateInputTokens({ messages, tools }: Pick<ModelRequest, 'messages' | 'tools'>): number {
  const text = JSON.stringify([messages, tools], (key, value: unknown) =>
    key === 'files' || key === 'metadata' ? undefined : value,
  );
  return Math.ceil(text.length / CHARACTERS_PER_TOKEN);
}

const estimateUsage = ({ inputTokens }: SentRequest): TokenCount => ({ inputTokens, outputTokens: 0 });

/**
 * Meters one start of a model call. Each request is written to a `sent` record before it goes out, so that if the
 * worker dies, the next start can charge the run for it.
 */
export class RequestMeter implements RequestMeterHooks {
  readonly #recordName: string;
  #inFlight: SentRequest | undefined;
  #answered: SentRequest | undefined;
  /** True until the request goes out that `recordWithClaim` has recorded. */
  #isRecordedAhead: boolean;
  /** Whether the next request has yet to be reserved. A request that is charged uses up its reservation. */
  #needsReservation: boolean;

  /** `key` is the key of the call's receipt. The `sent` record stores `startNumber` in its field `attempt`. */
  constructor(
    private readonly context: OperationContext,
    key: string,
    private readonly startNumber: number,
    wasRecordedWithClaim: boolean,
  ) {
    this.#recordName = getRecordName(context, key);
    this.#isRecordedAhead = wasRecordedWithClaim && startNumber === 1;
    this.#needsReservation = !this.#isRecordedAhead;
  }

  /**
   * Charges an estimate for the request that was in flight when an earlier start lost its worker. If that start did not
   * record the size, it sent the same prompt as this one, whose size `estimateOwnPrompt` gives.
   */
  async chargeEarlierStart(estimateOwnPrompt: () => Promise<number>): Promise<void> {
    if (this.startNumber === 1) return;
    const { request } = (await this.#readRecord()) ?? {};
    if (!request) return;
    const { model, inputTokens = await estimateOwnPrompt() } = request;
    await this.#clearAndCharge(model, estimateUsage({ model, inputTokens }));
  }

  async recordSending(request: SentRequest): Promise<void> {
    if (!this.#isRecordedAhead)
      await this.context.store.write([await this.#buildRecordStatement(request)], { skipFsync: true });
    this.#isRecordedAhead = false;
    this.#inFlight = request;
  }

  /** Clears the record of a request that was recorded with the claim and never went out. */
  readonly clearUnsent = async (): Promise<void> => {
    if (!this.#isRecordedAhead) return;
    this.#isRecordedAhead = false;
    if (!(await this.#wasTakenOver()))
      await this.context.store.write([await this.#buildRecordStatement(undefined)], { skipFsync: true });
  };

  /** Reserves the next request, unless that has been done. Throws as `reserveModelCall` does. */
  async reserve(model: string): Promise<void> {
    if (this.#needsReservation) await reserveModelCall(this.context, model);
    this.#needsReservation = false;
  }

  /** The request in flight, if there is one, has failed. It is charged at its estimate if it may be billed. */
  async failed(mayBeBilled: boolean): Promise<void> {
    const request = this.#inFlight;
    this.#inFlight = undefined;
    if (request === undefined || (await this.#wasTakenOver())) return;
    this.#needsReservation = mayBeBilled;
    await this.#clearAndCharge(request.model, mayBeBilled ? estimateUsage(request) : undefined);
  }

  /** The provider has paused its reply after using `tokens`. Another request will continue the reply. */
  async paused(tokens: TokenCount): Promise<void> {
    const request = this.#inFlight;
    this.#inFlight = undefined;
    this.#needsReservation = true;
    if (request && !(await this.#wasTakenOver())) await this.#clearAndCharge(request.model, tokens);
  }

  /** The reply has arrived. Its real usage is charged with the receipt, and not here. */
  markAnswered(): void {
    [this.#answered, this.#inFlight] = [this.#inFlight, undefined];
  }

  /**
   * If this worker stalled and lost its lease, the start that took over has charged an estimate for a request that
   * was answered after all. The estimate is refunded, so that the request is not counted twice.
   */
  async refundEstimate(): Promise<void> {
    const request = this.#answered;
    this.#answered = undefined;
    if (request === undefined || !(await this.#wasTakenOver())) return;
    const cost = await this.#priceTokens(request.model, estimateUsage(request));
    const refund = { inputTokens: -request.inputTokens, outputTokens: 0 };
    await this.context.store.write(await buildCharge(this.context, request.model, refund, -(cost ?? 0), -1), {
      skipFsync: true,
    });
  }

  /** Clears the `sent` record and charges `tokens` in one transaction, so that no request is charged twice. */
  async #clearAndCharge(model: string, tokens: TokenCount | undefined): Promise<void> {
    const { store } = this.context;
    const cost = tokens && (await this.#priceTokens(model, tokens));
    const charges = tokens ? await buildCharge(this.context, model, tokens, cost) : [];
    await store.write([await this.#buildRecordStatement(undefined), ...charges], { skipFsync: true });
    observeCost(model, cost);
  }

  /** Whether a later start has written the record, and has therefore charged for this start's request. */
  async #wasTakenOver(): Promise<boolean> {
    return ((await this.#readRecord())?.attempt ?? 0) > this.startNumber;
  }

  #readRecord(): Promise<SentRecord | undefined> {
    return this.context.store.records.get('sent', this.#recordName);
  }

  #buildRecordStatement(request: SentRequest | undefined): Promise<SqlStatement> {
    const { store, call } = this.context;
    const record: SentRecord = { attempt: this.startNumber, request };
    return store.records.buildPut('sent', this.#recordName, call.run.key, JSON.stringify(record));
  }

  #priceTokens(model: string, tokens: TokenCount): Promise<number | undefined> {
    return calculateCost(model, tokens, this.context.project.prices ?? {});
  }
}
