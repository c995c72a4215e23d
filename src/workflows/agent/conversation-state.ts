// The plain data of the agent loop. It is kept in Scope notes and carried through continue-as-new, so the field names
// are a stored format, including the older spellings `seat` and `brief`.

import type { AgentPlan, AgentRef, PromptInputs, TranscriptAddition } from '../../protocol/conversation-types.js';
import type { EmptyOperation, TurnRequest } from '../../protocol/operation-payloads.js';
import type { Usage } from '../../protocol/usage.js';
import type { Scope } from '../run/scope.js';

/** The state of one conversation. The messages themselves are in the store. */
export interface ConversationState {
  seat: AgentRef;
  brief: Pick<PromptInputs, 'inputs' | 'chain'>;
  agent: AgentPlan;
  /**
   * The prefix of the conversation's keys. It changes with the prompt, so a receipt never answers a different prompt.
   */
  name: string;
  /** The digest of the transcript so far. */
  transcript: string;
  /** What the next turn appends to the transcript before it calls the model. */
  additions: TranscriptAddition[];
  /** The untrusted sources that the agent has read. */
  taint: string[];
  turns: number;
  /** How many answers the agent has given, counting revisions. */
  answers: number;
  /** How many rounds of tool calls the agent has made towards the current answer. */
  rounds: number;
  /** How many unusable replies the model has given in a row. */
  faults: number;
  /** The latest round's calls and results as JSON, and how many rounds in a row were identical to it. */
  repetition: { round: string; count: number };
  /** The model is offered no tools until it has answered. */
  mustAnswer: boolean;
  /** A coworker has done some work for this agent. */
  delegated: boolean;
  usesFallback: boolean;
  /** What the latest turn, if it brought an answer, found that there is no need to call. */
  emptyOperation?: EmptyOperation;
}

/** What the conversations of one task, or of one `.agent` step, share: the agent's, its coworkers' and its judges'. */
export interface Team {
  /** The key of the task or step. Under one such key, the same effect with the same arguments happens only once. */
  visitKey: string;
  /** Model usage by role, and its cost in US dollars. The cost is null once any price was unknown. */
  spent: { agents: Record<string, Usage>; cost: number | null };
  /** The fingerprints of the effectful calls that have succeeded. */
  effects: string[];
  /** How often each tool with a `maxUsageCount` has been used. All tasks of a crew share these counts. */
  toolUses: { counts: Record<string, number> };
  /** Whether `run.stopTurn()` ends this work. It then runs in no segment, whose progress a stop would lose. */
  isStoppable?: boolean;
}

export function createTeam(scope: Scope, crewScope = scope): Team {
  return {
    visitKey: scope.key,
    spent: scope.note<Team['spent']>('spent', () => ({ agents: {}, cost: 0 })),
    effects: scope.note<string[]>('effects', () => []),
    toolUses: crewScope.note('toolUses', () => ({ counts: {} })),
  };
}

export function createConversationState(
  opened: Pick<ConversationState, 'agent' | 'transcript' | 'name' | 'taint'>,
  agentRef: AgentRef,
  { inputs, chain }: PromptInputs,
): ConversationState {
  return {
    ...opened,
    seat: agentRef,
    brief: { inputs, chain },
    additions: [],
    turns: 0,
    answers: 0,
    rounds: 0,
    faults: 0,
    repetition: { round: '', count: 0 },
    mustAnswer: false,
    delegated: false,
    usesFallback: false,
  };
}

/** Counts an answer, and resets the limits that apply to each answer separately. */
export function countAnswer(state: ConversationState): void {
  state.answers++;
  Object.assign(state, { rounds: 0, faults: 0, mustAnswer: false, repetition: { round: '', count: 0 } });
}

/** The part of the state that a worker needs in order to continue the conversation. */
export function toTurnRequest(state: ConversationState): Omit<TurnRequest, 'turn' | 'mode'> {
  const { seat, agent, name, transcript, additions } = state;
  const { role, coworkers, timeoutMs, textMode } = agent;
  const tools = agent.tools.map((tool) => tool.name);
  return { seat, agent: { role, coworkers, timeoutMs, textMode, tools }, conversation: name, transcript, additions };
}
