// The root workflow's broker for every wait in the run: approvals, feedback, unknown outcomes and `.receive` steps.
//
// The broker records each wait in the store, and then offers a worker whatever might end it: a decision, a message from
// the Mailbox, or the expiry. The worker checks the offer and stores the settlement, and the broker hands that to the
// waiting workflow. A signal alone therefore approves nothing: the tool boundary trusts only the stored settlement.

import { CancellationScope, uuid4 } from '@temporalio/workflow';
import type { FollowUp } from '../../protocol/call-envelope.js';
import type { OperationRequest, OperationResult } from '../../protocol/operations.js';
import { minLimit } from '../../protocol/policies.js';
import { createOpenedPayload, createSettledPayload } from '../../protocol/request-events.js';
import {
  type Decision,
  matchOption,
  type PendingRequest,
  type RequestSpec,
  type Settlement,
  toPendingRequest,
  type WaitSpec,
} from '../../protocol/requests.js';
import type { SignalState } from '../../protocol/signal-verdicts.js';
import { callOperation } from '../run/call-operation.js';
import type { Scope } from '../run/scope.js';
import { waitUntil } from '../run/timers.js';
import type { BrokerState, BufferedMessage, OpenWait } from './broker-state.js';
import type { Mailbox } from './mailbox.js';
import { countDueReminders, getEscalationTime, getNextReminderTime } from './reminders.js';
import { explainDecisionMismatch, parseDecisionSignal } from './signal-payloads.js';
import type { VerdictLog } from './verdict-log.js';

const MAX_CLOSED_REQUESTS = 100;
const MAX_QUEUED_DECISIONS = 10;
const MIN_POLL_INTERVAL_MS = 2000;

export interface BrokerCallbacks {
  onSettled(workflowId: string, key: string, settlement: Settlement): void;
  /** An open wait can no longer be served, so the run must fail. */
  onError(error: unknown): void;
}

type Offer = OperationRequest<'settleWait'>['offer'];
type OfferResult = OperationResult<'settleWait'>;

export class RequestBroker {
  constructor(
    private readonly scope: Scope,
    private readonly state: BrokerState,
    private readonly mailbox: Mailbox,
    private readonly verdicts: VerdictLog,
    private readonly callbacks: BrokerCallbacks,
  ) {}

  /** Opening a key that is already open does nothing, so a workflow can ask again after continue-as-new. */
  open(spec: WaitSpec, workflowId: string): void {
    if (this.state.waits.some((wait) => wait.spec.key === spec.key)) return;
    const wait: OpenWait = { spec, asker: workflowId, since: Date.now(), decisions: [] };
    this.state.waits.push(wait);
    this.#startServing(wait);
  }

  /** Serves the waits that continue-as-new carried over. */
  resumeWaits(): void {
    for (const wait of this.state.waits) this.#startServing(wait);
  }

  /** Handles the `decide` signal. */
  receiveDecision(payload: unknown): void {
    const decision = parseDecisionSignal(payload);
    const reason = typeof decision === 'string' ? decision : this.#queueDecision(decision);
    if (reason !== undefined) this.verdicts.recordDecision(payload, reason);
  }

  withdraw(matches: (key: string) => boolean): void {
    for (const wait of this.state.waits.filter(({ spec }) => matches(spec.key))) {
      if (wait.opened && wait.spec.kind !== 'message')
        this.#getScope(wait).emit('request.withdrawn', { request: wait.opened.id });
      this.#close(wait, 'was withdrawn');
    }
  }

  get pendingRequests(): PendingRequest[] {
    return this.state.waits.flatMap(({ spec, opened, signedBy, escalated }) => {
      if (spec.kind === 'message' || !opened) return [];
      const signatures = opened.signatures && { ...opened.signatures, given: signedBy ?? opened.signatures.given };
      const escalatedTo = escalated && spec.reminders?.escalate?.roles;
      return [{ ...toPendingRequest(spec, { ...opened, signatures }), escalatedTo }];
    });
  }

  /** The nonce and state of each decision that has no verdict yet. */
  listQueuedSignals(): [string, SignalState][] {
    const decisions = this.state.waits.flatMap((wait) => wait.decisions);
    return decisions.flatMap(({ nonce }): [string, SignalState][] => (nonce ? [[nonce, { state: 'checking' }]] : []));
  }

  #startServing(wait: OpenWait): void {
    CancellationScope.nonCancellable(() => this.#serveWait(wait)).catch((error: unknown) => {
      if (this.#isOpen(wait)) this.callbacks.onError(error);
    });
  }

  /** The life of one wait. It can be withdrawn during any `await`, so each is followed by a check. */
  async #serveWait(wait: OpenWait): Promise<void> {
    if (!wait.opened) {
      const { settlement, ...opened } = await this.#openInStore(wait);
      if (!this.#isOpen(wait)) return;
      if (settlement) return this.#settle(wait, settlement, opened.id);
      this.#markOpened(wait, opened);
    }
    for (;;) {
      const pollAt = getNextPollTime(wait);
      await this.#waitForOffer(wait, pollAt);
      if (!this.#isOpen(wait)) return;

      const message = this.mailbox.reserveNext(wait.spec);
      const offer = chooseOffer(wait, message, pollAt !== undefined);
      if (!offer) {
        if (wait.spec.kind !== 'message' && wait.spec.reminders) await this.#remindIfDue(wait, wait.spec);
        continue;
      }
      const result = await this.#submitOffer(wait, offer);
      if (!this.#isOpen(wait)) return;

      if ('decision' in offer)
        this.verdicts.recordDecision(wait.decisions.shift(), explainIgnored(offer.decision, result));
      if (message && 'ignored' in result) this.mailbox.drop(message, result.ignored);
      if ('signedBy' in result) wait.signedBy = result.signedBy;
      if ('signedBy' in result && wait.opened) wait.opened.signatures = result.signatures ?? wait.opened.signatures;
      if ('settlement' in result) return this.#settle(wait, result.settlement);
    }
  }

  /** After a reset or a lost workflow task, the store may already hold the wait, and even its settlement. */
  #openInStore(wait: OpenWait): Promise<OperationResult<'openWait'>> {
    const request = { spec: wait.spec, nonce: uuid4(), now: Date.now() };
    return callOperation(this.#getScope(wait), 'openWait', request, {
      name: `${getTimelineName(wait)}.open`,
      urgent: true,
    });
  }

  #markOpened(wait: OpenWait, opened: NonNullable<OpenWait['opened']>): void {
    const { spec } = wait;
    wait.opened = opened;
    if (spec.kind !== 'message') {
      // A lost workflow task may have announced the request, and a decision may have been ignored before it was open
      // again. The suffix then makes this a new event, so that the person is asked again.
      const idSuffix = this.state.verdicts.filter(({ subject }) => subject === opened.id).length || '';
      this.#getScope(wait).emit('request.opened', createOpenedPayload(spec, opened), idSuffix);
    }
    this.scope.run.markStatusChanged();
  }

  #waitForOffer(wait: OpenWait, pollAt: number | undefined): Promise<void> {
    const isReady = () => !this.#isOpen(wait) || wait.decisions.length > 0 || this.mailbox.hasNext(wait.spec);
    if (pollAt !== undefined) return waitUntil(isReady, pollAt, 'look for a late finish');
    const [deadline, escalation] = [wait.opened?.deadline, getEscalationTime(wait)];
    const wakeAt = minLimit(deadline, escalation, getNextReminderTime(wait));
    const reason = wakeAt === deadline ? 'expires' : wakeAt === escalation ? 'escalates' : 'reminder';
    return waitUntil(isReady, wakeAt, `${getTimelineName(wait)} ${reason}`);
  }

  /** An escalation is itself an announcement, so it stands in for a reminder that is due at the same time. */
  async #remindIfDue(wait: OpenWait, spec: RequestSpec): Promise<void> {
    const scope = this.#getScope(wait);
    const request = wait.opened?.id ?? '';
    const count = countDueReminders(wait, Date.now());
    if (Date.now() >= (getEscalationTime(wait) ?? Number.POSITIVE_INFINITY)) {
      await callOperation(scope, 'escalate', { spec }, { name: `${spec.kind}.escalate`, urgent: true });
      wait.escalated = true;
      if (this.#isOpen(wait))
        scope.emit('request.escalated', { request, roles: spec.reminders?.escalate?.roles ?? [] });
      scope.run.markStatusChanged();
    } else if (count > (wait.reminded ?? 0)) {
      scope.emit('request.reminded', { request, count }, count);
    }
    wait.reminded = count;
  }

  #submitOffer(wait: OpenWait, offer: Offer): Promise<OfferResult> {
    const listFollowUps = (): FollowUp[] => [{ kind: 'announce', now: Date.now() }];
    const options = { name: `${getTimelineName(wait)}.settle`, urgent: true, listFollowUps };
    return callOperation(this.#getScope(wait), 'settleWait', { spec: wait.spec, offer }, options);
  }

  #settle(wait: OpenWait, settlement: Settlement, id = wait.opened?.id): void {
    const { spec, opened } = wait;
    const scope = this.#getScope(wait);
    if (spec.kind === 'message' && !settlement.expired) {
      // A message's settlement holds the message's id in `decision`.
      this.mailbox.markTaken(spec.name, settlement.decision);
      scope.emit('message.received', { name: spec.name, id: settlement.decision });
    } else if (spec.kind !== 'message' && opened) {
      scope.emit('request.settled', createSettledPayload(spec, opened.id, settlement));
    }
    this.#close(wait, settlement.expired ? 'has expired' : 'has already been decided', id);
    this.callbacks.onSettled(wait.asker, spec.key, settlement);
  }

  #close(wait: OpenWait, how: string, id = wait.opened?.id): void {
    const { waits, closed } = this.state;
    waits.splice(waits.indexOf(wait), 1);
    if (id !== undefined && wait.spec.kind !== 'message') closed.push({ id, how });
    closed.splice(0, closed.length - MAX_CLOSED_REQUESTS);
    for (const decision of wait.decisions.splice(0)) this.verdicts.recordDecision(decision, `The request ${how}.`);
    this.mailbox.releaseReservation(wait.spec);
    this.scope.run.markStatusChanged();
  }

  /**
   * Queues a decision on its request, or returns the reason why it is ignored. A decision is never buffered for a
   * request that is not open yet, so nothing can be approved in advance.
   */
  #queueDecision(decision: Decision): string | undefined {
    const wait = this.state.waits.find(({ opened }) => opened?.id === decision.request);
    if (!wait || wait.spec.kind === 'message') {
      const closed = this.state.closed.find(({ id }) => id === decision.request);
      return closed ? `The request ${closed.how}.` : 'No open request has this id.';
    }
    const mismatch = explainDecisionMismatch(decision, wait.spec, wait.opened?.deadline, Date.now());
    if (mismatch !== undefined) return mismatch;
    if (wait.decisions.length >= MAX_QUEUED_DECISIONS)
      return 'Other decisions on this request are still being checked.';
    const option = matchOption(decision.decision, wait.spec.options);
    wait.decisions.push({ ...decision, decision: option ?? decision.decision });
    return undefined;
  }

  #isOpen(wait: OpenWait): boolean {
    return this.state.waits.includes(wait);
  }

  #getScope({ spec }: OpenWait): Scope {
    return this.scope.with({ key: spec.key, source: spec.source });
  }
}

/**
 * An unknown outcome needs no decision if the worker that seemed dead finishes the call after all, so the broker polls
 * for that. The interval keeps growing, so a request that stays open for months adds only a few dozen timers to
 * history.
 */
function getNextPollTime({ spec, since }: OpenWait): number | undefined {
  if (spec.kind !== 'outcome_unknown') return undefined;
  return Date.now() + Math.max(MIN_POLL_INTERVAL_MS, (Date.now() - since) / 2);
}

/** Returns undefined if there is nothing to offer, as when another wait has reserved the message that woke this one. */
function chooseOffer(wait: OpenWait, buffered: BufferedMessage | undefined, isPolling: boolean): Offer | undefined {
  const [decision] = wait.decisions;
  if (decision) return { decision };
  if (buffered) return { message: buffered.message, ticket: buffered.ticket };
  // `look` has the worker check whether the lost call has finished after all.
  if (isPolling) return { look: true };
  return Date.now() < (wait.opened?.deadline ?? Number.POSITIVE_INFINITY) ? undefined : { expired: true };
}

/** Returns the reason why an offered decision did not count, or undefined if it did. */
function explainIgnored({ decision }: Decision, result: OfferResult): string | undefined {
  if ('ignored' in result) return result.ignored;
  if (!('settlement' in result)) return undefined;
  // After a reset, the store may already hold a different settlement for a request that history shows as open.
  if (result.settlement.expired) return 'The request has expired.';
  return result.settlement.decision === decision && !result.hasOtherEdit
    ? undefined
    : 'The request has already been decided.';
}

/** The name under which the wait's activities and timers appear in the Web UI. */
function getTimelineName({ spec }: OpenWait): string {
  return spec.kind === 'message' ? spec.name : spec.kind;
}
