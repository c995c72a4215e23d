// The agent loop (ReAct). Each turn asks the model for a reply. If the reply calls tools, the loop runs them and adds
// their results to the transcript. If the reply is unusable, the loop adds a correction. An answer ends the loop.
// The loop only counts and decides: every model call and tool call is an operation with its own receipt. It runs in
// the workflow, or with `granularity: 'task'` in a segment on a worker.

import { patched } from '@temporalio/workflow';
import type { ErrorCode } from '../../errors.js';
import type { Json } from '../../json/json.js';
import type {
  AgentAnswer,
  AgentRef,
  ParsedToolCall,
  PromptInputs,
  TranscriptAddition,
} from '../../protocol/conversation-types.js';
import { FailureError, taintError } from '../../protocol/failure.js';
import type { EmptyOperation } from '../../protocol/operation-payloads.js';
import { addTaint, getTaint, joinTaint, type StoredValue } from '../../protocol/stored-value.js';
import { callOperation } from '../run/call-operation.js';
import type { Scope } from '../run/scope.js';
import { formatTimeLimit, withTimeLimit } from '../run/timers.js';
import { type AgentSegmentNotes, mayRunTurnsInSegment, runTurnsInSegment } from './agent-segment.js';
import {
  type ConversationState,
  countAnswer,
  createConversationState,
  createTeam,
  type Team,
  toTurnRequest,
} from './conversation-state.js';
import { requestModelReply } from './model-turn.js';
import { runStoppableTurns } from './stoppable-turns.js';
import { runToolCalls, type ToolCallResult } from './tool-calls.js';

/** One agent working on one task, step or delegated piece of work. */
export class Conversation {
  private constructor(
    /** Work that depends on this conversation's replies takes its keys from this scope. */
    readonly scope: Scope,
    private readonly state: ConversationState,
    private readonly team: Team,
  ) {}

  /** Has a worker build the initial prompt. After continue-as-new, it returns the conversation where it stood. */
  static async open(
    scope: Scope,
    agentRef: AgentRef,
    promptInputs: PromptInputs,
    team = createTeam(scope),
  ): Promise<Conversation> {
    // `talk` is the stored name of the conversation's state.
    const state = await scope.remember('talk', async (inner) => {
      scope.throwIfHalted();
      const request = { seat: agentRef, brief: promptInputs };
      const opened = await callOperation(inner, 'openConversation', request, { name: 'prompt' });
      inner.emit('agent.started', { agent: opened.agent.role, delegatedBy: promptInputs.chain?.at(-1) }, opened.name);
      return createConversationState(opened, agentRef, promptInputs);
    });
    return new Conversation(scope.within('conversation', { key: state.name }), state, team);
  }

  /** Runs on a worker: takes the turns towards one answer, and notes how they ended. `scope` is that answer's. */
  static async continueInSegment(scope: Scope, { visitKey }: Pick<Team, 'visitKey'>): Promise<void> {
    const notes = scope.getNotes<AgentSegmentNotes>();
    const { state, spent, effects } = notes;
    const team = { visitKey, spent, effects, toolUses: { counts: {} } };
    try {
      notes.ending = { answer: await new Conversation(scope.with({ key: state.name }), state, team).#runTurns(scope) };
    } catch (error) {
      if (!(error instanceof FailureError)) throw error;
      notes.ending = { failure: error.failure };
    }
  }

  get role(): string {
    return this.state.agent.role;
  }

  get transcript(): string {
    return this.state.transcript;
  }

  get taint(): string[] {
    return this.state.taint;
  }

  /**
   * Whether the worker that got the latest answer found this operation to be empty. After an answer is saved to memory
   * the finding is too old to count, as a deploy may have come in between.
   */
  canSkip(operation: EmptyOperation): boolean {
    return this.state.emptyOperation === operation;
  }

  /** Adds something for the agent to read in its next turn. */
  addToTranscript(addition: TranscriptAddition): void {
    this.state.additions.push(addition);
    if ('text' in addition) this.state.taint = joinTaint(this.state.taint, getTaint(addition.text));
  }

  /**
   * Runs the loop until the agent answers. Calling it again after `addToTranscript` has the agent revise that answer.
   */
  async draftAnswer(): Promise<AgentAnswer> {
    const { state, role } = this;
    const scopeName = `answer-${state.answers}`;
    const scope = this.scope.within(scopeName);
    const limitMs = state.agent.maxExecutionTimeMs;
    const message = `${role} went over its maxExecutionTime of ${formatTimeLimit(limitMs ?? 0)}.`;
    const runTurns = (answerScope: Scope) => this.#runTurns(answerScope);
    let answer: AgentAnswer;
    try {
      answer = await withTimeLimit(scope, limitMs, { code: 'execution_time' satisfies ErrorCode, message }, () =>
        this.team.isStoppable ? runStoppableTurns(scope, state, runTurns) : runTurns(scope),
      );
    } catch (error) {
      throw this.#taintFailure(error);
    }
    scope.emit('agent.finished', { agent: role });
    this.scope.clearWithin(scopeName);
    countAnswer(state);
    return { raw: addTaint(answer.raw, state.taint), value: answer.value && addTaint(answer.value, state.taint) };
  }

  /** Gets an answer that no guardrail or person reviews, and that can therefore be saved to memory at once. */
  async answerWithoutReview(): Promise<AgentAnswer> {
    const answer = await this.scope.remember('answer', () => this.draftAnswer());
    await this.saveToMemory(this.scope, answer.raw);
    return answer;
  }

  /** Saves an accepted answer if the agent has memory. A trainer's `advice` is saved for any agent. */
  async saveToMemory(scope: Scope, text: StoredValue, { advice = false } = {}): Promise<void> {
    const { seat, agent } = this.state;
    if (!agent.memory && !advice) return;
    this.state.emptyOperation = undefined;
    const request = { seat, text, about: agent.memory?.about ?? '', advice };
    await scope.remember('memorise', (inner) => callOperation(inner, 'remember', request, { summary: agent.role }));
  }

  /**
   * Fails because of what the model said. The conversation is discarded, so that a retry does not reuse its replies.
   */
  async discardAndFail(code: ErrorCode, message: string, taint?: string[]): Promise<never> {
    // `spoil` is the wire name of the operation that discards a conversation.
    await callOperation(this.scope.within('spoil'), 'spoil', { conversation: this.state.name });
    throw taintError(new FailureError({ code, message, taint }), this.state.taint);
  }

  async #runTurns(answerScope: Scope): Promise<AgentAnswer> {
    const { state } = this;
    for (;;) {
      // After a segment, the workflow finishes one turn itself: the one that needed a person, a timer or a task queue.
      if (!answerScope.hasBegunWithin(this.#turnName) && mayRunTurnsInSegment(answerScope, state, this.team)) {
        const answer = await runTurnsInSegment(answerScope, state, this.team);
        if (answer) return answer;
      }
      const scopeName = this.#turnName;
      const scope = answerScope.within(scopeName);
      const reply = await scope.remember('reply', (inner) => requestModelReply(inner, state, this.team));

      let answer: AgentAnswer | undefined;
      if (reply.kind === 'calls') {
        answer = await this.#runToolRound(scope, reply.calls);
      } else if (reply.kind === 'fault') {
        await this.#correctReply(scope, reply.code, reply.problem, { kind: 'note', text: reply.correction });
      } else if (this.#hasYetToDelegate) {
        await this.#correctReply(scope, 'no_delegation', 'it answered without delegating', { kind: 'delegate-first' });
      } else {
        answer = reply.answer;
      }
      state.turns++;
      answerScope.clearWithin(scopeName);
      if (answer) return answer;
    }
  }

  /** Runs the calls of one reply. It returns an answer only if a tool with `resultAsAnswer` has succeeded. */
  async #runToolRound(scope: Scope, calls: ParsedToolCall[]): Promise<AgentAnswer | undefined> {
    const { state, team } = this;
    const results = await runToolCalls(scope, calls, { state, team, delegate: this.#delegate.bind(this) });

    const finalResult = this.#findResultAsAnswer(results);
    if (finalResult) {
      const request = { ...toTurnRequest(state), additions: results, result: finalResult.text };
      const { answer, transcript } = await callOperation(scope.within('adopt'), 'adopt', request);
      state.transcript = transcript;
      state.taint = joinTaint(state.taint, ...results.map(({ text }) => getTaint(text)));
      return answer;
    }

    this.#recordRound(calls, results);
    const isOutOfRounds = state.rounds >= state.agent.maxIter;
    if (isOutOfRounds || state.repetition.count >= state.agent.maxRepeatedCalls) {
      if (this.#hasYetToDelegate) {
        const message = `${this.role} got no work from a coworker in ${state.rounds} rounds of calls.`;
        await this.discardAndFail('no_delegation', message);
      }
      this.addToTranscript({ kind: isOutOfRounds ? 'answer-now' : 'repeating' });
      state.mustAnswer = true;
    }
    return undefined;
  }

  #findResultAsAnswer(results: ToolCallResult[]): ToolCallResult | undefined {
    const { tools } = this.state.agent;
    return results.find(
      ({ name, failed }) => !failed && tools.some((tool) => tool.name === name && tool.resultAsAnswer),
    );
  }

  #recordRound(calls: ParsedToolCall[], results: ToolCallResult[]): void {
    const { state } = this;
    for (const result of results) this.addToTranscript(result);
    const round = JSON.stringify(results.map(({ text }, index) => [calls[index]?.fingerprint, text]));
    state.repetition = { round, count: round === state.repetition.round ? state.repetition.count + 1 : 1 };
    state.faults = 0;
    state.rounds++;
  }

  /** Tells the model what was wrong with its reply, or fails once it has used up `maxRetryLimit`. */
  async #correctReply(scope: Scope, code: ErrorCode, problem: string, correction: TranscriptAddition): Promise<void> {
    const { state, role } = this;
    const faults = state.faults + 1;
    if (faults > state.agent.maxRetryLimit)
      await this.discardAndFail(code, `${role} gave no usable answer in ${faults} tries: ${problem}`);
    state.faults = faults;
    // The tools are withdrawn because every provider can enforce the output schema when no tools are offered.
    if (code === 'bad_output' && (state.rounds > 0 || faults > 1) && !this.#hasYetToDelegate) state.mustAnswer = true;
    scope.emit('agent.corrected', { agent: role, code, message: problem });
    this.addToTranscript(correction);
  }

  /** A coworker works in a conversation of its own, with its own turns, receipts and limits. */
  async #delegate(scope: Scope, coworker: string, work: StoredValue): Promise<StoredValue> {
    const { seat: agentRef, brief: promptInputs } = this.state;
    if (!('task' in agentRef))
      throw new FailureError({ code: 'internal', message: 'Only the agents of a crew can delegate.' });
    const conversation = await Conversation.open(
      scope.with({ source: `${scope.source}/${coworker}` }),
      { as: 'coworker', crew: agentRef.crew, task: agentRef.task, agent: coworker },
      { inputs: promptInputs.inputs, subject: work, chain: [...(promptInputs.chain ?? []), this.role] },
      this.team,
    );
    const { raw } = await conversation.answerWithoutReview();
    this.state.delegated = true;
    if (conversation.canSkip('screen')) return raw;
    const request = { from: `coworker ${coworker}`, value: raw, seat: agentRef };
    const gateTaint = await scope.remember('gate', (inner) =>
      callOperation(inner, 'screen', request, { name: 'gate' }),
    );
    return addTaint(raw, gateTaint);
  }

  /** An error from a hook or a provider may quote the conversation, so it carries the conversation's taint. */
  #taintFailure(error: unknown): unknown {
    const { taint } = this.state;
    const mayQuoteUntrustedText = error instanceof FailureError && taint.length > 0;
    // Taint decides whether a delegating agent's next call needs approval, so older histories must replay without it.
    const addsTaint = mayQuoteUntrustedText && (this.scope.segment || patched('taint-conversation-failures'));
    return addsTaint ? taintError(error, taint) : error;
  }

  get #turnName(): string {
    return `turn-${this.state.turns + 1}`;
  }

  get #hasYetToDelegate(): boolean {
    return Boolean(this.state.agent.mustDelegate) && !this.state.delegated;
  }
}

/** Puts one question to a planner, judge, scorer or classifier, and returns the parsed answer. */
export async function consultAgent(
  scope: Scope,
  scopeName: string,
  agentRef: AgentRef,
  promptInputs: PromptInputs,
  team?: Team,
): Promise<StoredValue> {
  return scope.remember(scopeName, async (inner) => {
    const conversation = await Conversation.open(inner, agentRef, promptInputs, team);
    const { value } = await conversation.answerWithoutReview();
    return value ?? {};
  });
}

/** Returns the value of an answer that the workflow itself must act on, and fetches it if it was offloaded. */
export async function fetchAnswerValue(scope: Scope, stored: StoredValue): Promise<Json | undefined> {
  if ('artifact' in stored) return callOperation(scope, 'fetch', { stored });
  return 'value' in stored ? stored.value : undefined;
}
