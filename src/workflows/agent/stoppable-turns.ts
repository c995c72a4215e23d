// Lets `run.stopTurn()` end an agent's loop with an answer, so that its step succeeds and its thread goes on.

import type { AgentAnswer, ParsedReply } from '../../protocol/conversation-types.js';
import { getTaint, joinTaint } from '../../protocol/stored-value.js';
import { callOperation } from '../run/call-operation.js';
import { Halted, HaltFlag } from '../run/halt.js';
import type { Scope } from '../run/scope.js';
import { type ConversationState, toTurnRequest } from './conversation-state.js';
import type { ToolCallResult } from './tool-calls.js';

const NO_RESULT = 'The turn was stopped while this call waited for a person, or before it began. Do not rely on it.';

export async function runStoppableTurns(
  scope: Scope,
  state: ConversationState,
  runTurns: (scope: Scope) => Promise<AgentAnswer>,
): Promise<AgentAnswer> {
  const halt = new HaltFlag(scope.location.halt);
  const stop = (): void => {
    scope.note('stopped', () => true);
    halt.raise();
  };
  if (scope.hasNote('stopped')) stop();
  try {
    return await scope.workflow.turnStop.listenDuring(() => runTurns(scope.with({ halt })), stop);
  } catch (error) {
    if (!(error instanceof Halted) || scope.location.halt.raised) throw error;
  }

  const results = listResults(scope.within(`turn-${state.turns + 1}`));
  const additions = [...state.additions, ...results];
  const request = { ...toTurnRequest(state), additions, mode: state.mustAnswer ? 'answer' : 'work' } as const;
  const { answer, transcript } = await callOperation(scope.within('stop'), 'closeStoppedTurn', request, {
    name: 'stop',
  });
  state.transcript = transcript;
  state.taint = joinTaint(state.taint, ...results.map(({ text }) => getTaint(text)));
  return answer;
}

/** A provider refuses a transcript in which a call has no result. */
function listResults(turnScope: Scope): ToolCallResult[] {
  const reply = turnScope.findRemembered<ParsedReply>('reply');
  return (reply?.kind === 'calls' ? reply.calls : []).map(
    ({ id, name }, index) =>
      turnScope.findRemembered<ToolCallResult>(`call-${index}`) ?? {
        kind: 'result',
        callId: id,
        name,
        text: { value: NO_RESULT },
        failed: true,
      },
  );
}
