// Registers the root workflow's handlers for everything that comes from outside the run. The `decide` signal goes to
// the RequestBroker, the `send` signal to the Mailbox, and a query tells senders what became of their signals.
// No handler throws: a signal that cannot be used is ignored, and its verdict gives the reason.

import { defineQuery, defineSignal, setHandler, workflowInfo } from '@temporalio/workflow';
import { VERDICTS_QUERY, type VerdictsQueryResult } from '../../protocol/signal-verdicts.js';
import { STOP_TURN_SIGNAL } from '../../protocol/stream-parts.js';
import { UNDO_ON_CANCEL_SIGNAL } from '../../protocol/undo.js';
import type { Scope } from '../run/scope.js';
import { type BrokerState, createBrokerState } from './broker-state.js';
import { Mailbox } from './mailbox.js';
import { type BrokerCallbacks, RequestBroker } from './request-broker.js';
import { VerdictLog } from './verdict-log.js';

export interface RootSignals {
  state: BrokerState;
  broker: RequestBroker;
  mailbox: Mailbox;
}

export function listenForRootSignals(
  scope: Scope,
  restoredState: BrokerState | undefined,
  callbacks: BrokerCallbacks & { onQuery(): void },
): RootSignals {
  const state = restoredState ?? createBrokerState();
  const verdicts = new VerdictLog(scope, state.verdicts);
  const mailbox = new Mailbox(scope, state, verdicts);
  const broker = new RequestBroker(scope, state, mailbox, verdicts, callbacks);

  const findVerdicts = (nonces: unknown): VerdictsQueryResult => {
    callbacks.onQuery();
    return {
      states: verdicts.findStates(nonces, new Map([...broker.listQueuedSignals(), ...mailbox.listQueuedSignals()])),
      judged: verdicts.nonceCount,
      execution: workflowInfo().runId,
      previous: workflowInfo().continuedFromExecutionRunId,
      receives: mailbox.acceptedNames,
    };
  };
  setHandler(defineQuery<VerdictsQueryResult, [unknown]>(VERDICTS_QUERY), findVerdicts, {
    description: 'Used by clients, to learn what became of their signals.',
  });
  broker.resumeWaits();
  setHandler(defineSignal<[unknown]>('decide'), (payload) => broker.receiveDecision(payload), {
    description: 'Answers a pending request.',
  });
  setHandler(defineSignal<[unknown]>('send'), (payload) => mailbox.receiveMessage(payload), {
    description: 'Gives data to a .receive step.',
  });
  setHandler(defineSignal(UNDO_ON_CANCEL_SIGNAL), () => void scope.note('undoOnCancel', () => true), {
    description: 'Makes a cancel of this run undo its effects too.',
  });
  setHandler(defineSignal(STOP_TURN_SIGNAL), () => scope.workflow.turnStop.request(), {
    description: 'Stops the current turn of a conversation.',
  });
  return { state, broker, mailbox };
}
