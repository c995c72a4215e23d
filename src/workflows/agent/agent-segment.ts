// What an agent's loop takes into a segment, and what it brings back. See `protocol/segments.ts`.

import { getOwn } from '../../json/json.js';
import type { AgentAnswer } from '../../protocol/conversation-types.js';
import { type Failure, FailureError } from '../../protocol/failure.js';
import { addUsage } from '../../protocol/usage.js';
import { mayBeginSegment, runSegment } from '../run/run-segment.js';
import type { Notes, Scope } from '../run/scope.js';
import type { ConversationState, Team } from './conversation-state.js';

/** The segment's notes, so the field names are a stored format. The notes of its turns are nested beside them. */
export type AgentSegmentNotes = {
  state: ConversationState;
  /** Only what the segment itself has spent, since parallel coworkers add to one team. */
  spent: Team['spent'];
  effects: string[];
  ending?: { answer: AgentAnswer } | { failure: Failure };
};

/**
 * Has a worker take the conversation's turns, and updates `state`, `team` and the notes of `scope`. It returns no answer
 * if the workflow must finish the current turn.
 */
export async function runTurnsInSegment(
  scope: Scope,
  state: ConversationState,
  team: Team,
): Promise<AgentAnswer | undefined> {
  const before = createNotes(state, team);
  const turn = state.turns + 1;
  const notes = await runSegment(
    scope.with({ key: `${scope.key}/from-turn-${turn}` }),
    { work: { kind: 'agent', visitKey: team.visitKey }, scopeKey: scope.key, notes: before },
    { name: 'turns', summary: `${state.agent.role}: from turn ${turn}`, local: false },
  );
  if (!notes) return undefined;

  const { state: newState, spent, effects, ending, ...turnNotes } = notes as AgentSegmentNotes & Notes;
  // JSON leaves out a field that has been cleared.
  Object.assign(state, { emptyOperation: undefined }, newState);
  addSpending(team.spent, spent);
  team.effects.push(...effects.filter((effect) => !team.effects.includes(effect)));
  scope.adoptNotes(turnNotes);
  if (ending && 'failure' in ending) throw new FailureError(ending.failure);
  return ending?.answer;
}

export function mayRunTurnsInSegment(scope: Scope, state: ConversationState, team: Team): boolean {
  return !team.isStoppable && mayBeginSegment(scope, () => createNotes(state, team));
}

/**
 * For notes that an earlier delivery made, perhaps before a reset and a deploy. No call's receipt holds a model's
 * failure or what a worker found to be absent, so the workflow must find those out again.
 */
export function dropStaleFindings(notes: Notes): Notes {
  const { state, ending } = notes as AgentSegmentNotes;
  const isAnswer = ending && 'answer' in ending;
  return { ...notes, state: { ...state, emptyOperation: undefined }, ending: isAnswer ? ending : undefined };
}

function createNotes(state: ConversationState, { effects }: Team): AgentSegmentNotes {
  // The request must not change while it is in flight, and a parallel coworker may add an effect.
  return { state, spent: { agents: {}, cost: 0 }, effects: [...effects] };
}

function addSpending(total: Team['spent'], { agents, cost }: Team['spent']): void {
  for (const [role, usage] of Object.entries(agents))
    total.agents = { ...total.agents, [role]: addUsage(getOwn(total.agents, role), usage) };
  total.cost = total.cost === null || cost === null ? null : total.cost + cost;
}
