// Builds the diagram of a crew: a card for each task, and an arrow from each task that it waits for.
import type { Crew } from '../define/crew-definition.js';
import type { Task } from '../define/task.js';
import type { CrewPlan, TaskPlan } from '../protocol/crew-plan.js';
import { findReachable } from '../protocol/flow-graph.js';
import { formatCount } from '../text.js';
import type { Arrow, Card, Diagram } from './diagram.js';
import { compactTexts, describeBudget } from './diagram-text.js';
import type { RunTrail } from './run-trail.js';

export function buildCrewDiagram(crew: Crew | undefined, plan: CrewPlan, trail?: RunTrail): Diagram {
  const { tasks } = plan;
  const findDefinition = (task: TaskPlan): Task | undefined => crew?.tasks.find(({ name }) => name === task.name);
  const getCardId = (name: string): string => `task${tasks.findIndex((task) => task.name === name)}`;
  const waitsFor = new Map(tasks.map((task, index) => [task.name, listPredecessors(task, tasks.slice(0, index))]));

  const arrows = tasks.flatMap((task, index): Arrow[] => {
    const predecessors = waitsFor.get(task.name) ?? [];
    const reached = trail?.steps.has(task.name) ?? false;
    if (predecessors.length === 0)
      return [{ from: 'kickoff', to: getCardId(task.name), line: 'plain', taken: reached }];
    // An arrow that other arrows imply transitively is drawn only if the task's `context` names it explicitly.
    const implied = findReachable(waitsFor, new Set(predecessors.flatMap((name) => waitsFor.get(name) ?? [])));
    const explicitContext = findDefinition(task)?.context ? task.context : [];
    return predecessors
      .filter((name) => explicitContext.includes(name) || !implied.has(name))
      .map((name) => ({
        from: getCardId(name),
        to: getCardId(task.name),
        line: task.context.includes(name) ? 'plain' : 'order',
        label: task.conditional && name === tasks[index - 1]?.name ? 'if its condition holds' : undefined,
        taken: reached && (trail?.steps.get(name)?.finished ?? false),
      }));
  });
  const cards = tasks.map((task): Card => {
    const incomingArrows = arrows.filter(({ to }) => to === getCardId(task.name)).length;
    return {
      id: getCardId(task.name),
      kind: 'task',
      caption: task.async ? 'async task' : task.conditional ? 'conditional task' : 'task',
      name: task.name,
      notes: compactTexts([
        ...describeAssignment(crew, findDefinition(task)),
        task.context.length > incomingArrows && 'sees all earlier outputs',
        task.guardrails.length > 0 && formatCount(task.guardrails.length, 'guardrail'),
        task.humanInput && 'a person reviews it',
      ]),
      optional: task.conditional,
      badge: trail?.steps.get(task.name),
    };
  });
  const manager = `hierarchical, led by ${crew?.managerAgent?.role ?? 'a manager'}`;
  return {
    kind: 'crew',
    name: plan.name,
    notes: compactTexts([
      formatCount(tasks.length, 'task'),
      crew?.process === 'hierarchical' && manager,
      plan.planning && 'plans first',
      ...describeBudget(plan.budget),
    ]),
    cards,
    junctions: [{ id: 'kickoff', kind: 'kickoff', passed: trail !== undefined }],
    arrows,
    hasTrail: trail !== undefined,
  };
}

/** A task waits for its context and the last synchronous task. Unless async, it also waits for async tasks since. */
function listPredecessors(task: TaskPlan, earlier: TaskPlan[]): string[] {
  const lastSync = earlier.findLastIndex(({ async }) => !async);
  const awaited = earlier.filter((_other, index) => index === lastSync || (index > lastSync && !task.async));
  return [...new Set([...task.context, ...awaited.map(({ name }) => name)])];
}

function describeAssignment(crew: Crew | undefined, task: Task | undefined): (string | false)[] {
  const role = task?.agent?.role.trim();
  const tools = task?.tools ?? task?.agent?.tools ?? [];
  return [
    crew?.process === 'hierarchical' ? `manager → ${role ?? 'any coworker'}` : (role ?? false),
    tools.length > 0 && `tools: ${tools.map(({ name }) => name).join(', ')}`,
    tools.some(({ approval }) => approval) && 'may need approval',
  ];
}
