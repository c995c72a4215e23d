// Builds the diagram of a flow: a card for each step, and arrows and junctions for each step's trigger condition.
import type { FlowDefinition } from '../define/flow-definition.js';
import { buildEdges, findReachable, listRoutes } from '../protocol/flow-graph.js';
import type { FlowPlan, StepPlan, TriggerCondition } from '../protocol/flow-plan.js';
import { formatCount } from '../text.js';
import type { Arrow, Card, Diagram, Junction } from './diagram.js';
import { describeBudget, describeLimits } from './diagram-text.js';
import type { RunTrail } from './run-trail.js';
import { buildStepCard } from './step-card.js';

/** An arrow whose target is not chosen yet. It ends at either a junction or the listening step. */
type ArrowTail = Omit<Arrow, 'to'>;

const CAUSE_BY_OPTION: Record<string, string> = {
  onRejected: 'on rejection',
  onExpired: 'on expiry',
  onItemError: 'on item error',
  onError: 'on error',
  onRepeatedError: 'on repeated error',
  onExhausted: 'out of attempts',
  onJoinTimeout: 'on join timeout',
};

export function buildFlowDiagram(definition: FlowDefinition | undefined, plan: FlowPlan, trail?: RunTrail): Diagram {
  const { steps, budget } = plan;
  const ids = new Map(steps.map(({ name }, index) => [name, `step${index}`]));
  const getCardId = (name: string): string => ids.get(name) ?? '';
  const edges = buildEdges(plan);
  const cards: Card[] = steps.map((step) => {
    const card = buildStepCard(
      step,
      definition?.steps.find(({ name }) => name === step.name),
    );
    const badge = trail?.steps.get(step.name);
    const failed = card.kind === 'failure' && badge?.progress === 'done';
    return { ...card, id: getCardId(step.name), badge: failed ? { ...badge, progress: 'failed' } : badge };
  });
  const junctions: Junction[] = [{ id: 'kickoff', kind: 'kickoff', passed: trail !== undefined }];
  const arrows: Arrow[] = [];

  // A label has one tail for each step that can emit it, and one each for the budget and a cancel if they route to it.
  const findLabelTails = (label: string, listener: StepPlan): ArrowTail[] => {
    const downstream = findReachable(edges, [listener.name]);
    const tails = steps.flatMap((step, index): ArrowTail[] => {
      const options = listRoutes(step).flatMap((route) => (route.label === label ? [route.option] : []));
      if (options.length === 0) return [];
      const taken = trail?.steps.get(step.name)?.labels.has(label) ?? false;
      const closesLoop = index >= steps.indexOf(listener) && downstream.has(step.name);
      const cause = options.flatMap((option) => describeCauses(step, option, label)).join(', ') || undefined;
      const line = options.includes('emit') ? 'plain' : 'detour';
      return [{ from: getCardId(step.name), line, label, cause, closesLoop, taken }];
    });
    const isBudgetLabel = Object.values(budget?.onExceeded ?? {}).includes(label);
    const taken = trail?.overBudget.has(label) ?? false;
    if (isBudgetLabel) tails.push({ from: 'budget', line: 'detour', label, cause: 'over budget', taken });
    if (label === plan.onCancelled)
      tails.push({ from: 'cancel', line: 'detour', label, cause: 'on cancel', taken: trail?.wasCancelled ?? false });
    return tails;
  };

  const addJunction = (kind: 'and' | 'or', tails: ArrowTail[]): ArrowTail[] => {
    const id = `join${junctions.length}`;
    const passed = kind === 'and' ? tails.every(({ taken }) => taken) : tails.some(({ taken }) => taken);
    junctions.push({ id, kind, passed });
    arrows.push(...tails.map((tail) => ({ ...tail, to: id })));
    return [{ from: id, line: 'plain', taken: passed }];
  };

  const resolveTails = (condition: TriggerCondition, listener: StepPlan): ArrowTail[] => {
    if ('label' in condition) return findLabelTails(condition.label, listener);
    if ('step' in condition) {
      const taken = trail?.steps.get(condition.step)?.finished ?? false;
      return [{ from: getCardId(condition.step), line: 'plain', taken }];
    }
    if ('and' in condition) {
      // Every arrow into an `and` is needed, so alternatives meet in an `or` first.
      const branches = condition.and.map((branch) => resolveTails(branch, listener));
      return addJunction(
        'and',
        branches.flatMap((tails) => (tails.length > 1 ? addJunction('or', tails) : tails)),
      );
    }
    // Any incoming label triggers a step anyway, so an `or` junction is drawn only where several steps race.
    const tails = condition.or.flatMap((branch) => resolveTails(branch, listener));
    return tails.filter(({ label }) => label === undefined).length > 1 ? addJunction('or', tails) : tails;
  };

  for (const step of steps) {
    const tails = step.on ? resolveTails(step.on, step) : [];
    if (step.kickoff) tails.unshift({ from: 'kickoff', line: 'plain', taken: true });
    const reached = trail?.steps.has(step.name) ?? false;
    arrows.push(...tails.map((tail) => ({ ...tail, to: getCardId(step.name), taken: tail.taken && reached })));
  }
  if (budget && arrows.some(({ from }) => from === 'budget')) {
    const badge = trail?.overBudget.size ? ({ progress: 'diverted', visits: 1 } as const) : undefined;
    cards.push({
      id: 'budget',
      kind: 'budget',
      caption: 'budget',
      name: 'any step',
      notes: describeLimits(budget),
      badge,
    });
  }
  if (plan.onCancelled !== undefined) {
    const badge = trail?.wasCancelled ? ({ progress: 'diverted', visits: 1 } as const) : undefined;
    cards.push({ id: 'cancel', kind: 'budget', caption: 'cancel', name: 'any step', notes: [], badge });
  }
  const undoNotes = plan.undoOn?.length ? [`undone if ${plan.undoOn.join(' or ')}`] : [];
  const notes = [formatCount(steps.length, 'step'), ...describeBudget(budget), ...undoNotes];
  return { kind: 'flow', name: plan.name, notes, cards, junctions, arrows, hasTrail: trail !== undefined };
}

function describeCauses(step: StepPlan, option: string, label: string): string[] {
  const codes = Object.keys(step.onError).filter((code) => step.onError[code] === label);
  if (option === 'onError' && !codes.includes('default')) return [`on error ${codes.join(', ')}`];
  return CAUSE_BY_OPTION[option] === undefined ? [] : [CAUSE_BY_OPTION[option]];
}
