// Static taint analysis: turns a flow or crew into a `TaintGraph`, and lists the paths from untrusted content to
// effects. The analysis cannot see into user functions, so it assumes that each one reads everything that it is given.

import type { Agent } from '../../define/agent.js';
import type { CatalogueEntry } from '../../define/compile/catalogue.js';
import { listAgentTools } from '../../define/compile/list-known-tools.js';
import { planCrew } from '../../define/compile/plan-crew.js';
import { planFlow } from '../../define/compile/plan-flow.js';
import type { Crew } from '../../define/crew-definition.js';
import { listCrewMembers } from '../../define/crew-definition.js';
import { takesFile } from '../../define/file.js';
import type { FlowDefinition, StepDefinition } from '../../define/flow-definition.js';
import { mergeKnowledge } from '../../define/options/knowledge-options.js';
import { mergeMemoryOptions } from '../../define/options/memory-options.js';
import { findAllPlaceholders } from '../../define/placeholders.js';
import type { Project } from '../../define/project.js';
import { getObjectFields } from '../../define/schema/zod-schemas.js';
import { listStepChildren, listStepTools } from '../../define/steps/step-targets.js';
import type { Task } from '../../define/task.js';
import { planTool, type Tool } from '../../define/tool.js';
import { mayLinkToText } from '../../models/prepare-attachments.js';
import { buildEdges, findReachable, listTriggers } from '../../protocol/flow-graph.js';
import { listStepTemplates } from './definition-warnings.js';
import { type Exposure, TaintGraph, toResultNode } from './taint-graph.js';

/** A node that reads the input of a flow or crew. */
interface InputReader {
  node: string;
  /** The input fields that the node reads. Undefined means that it may read any field. */
  names?: string[];
}

/** The nodes through which data enters and leaves a flow, a crew or a step. */
interface Boundary {
  readers: InputReader[];
  /** The nodes from which the result derives. */
  outlets: string[];
  /** The input sources that are declared untrusted here or in a nested flow or crew. Any failure may quote them. */
  declared?: string[];
}

export function findExposures(entry: CatalogueEntry, project: Project): Exposure[] {
  const builder = new TaintGraphBuilder(project);
  if (entry.kind === 'crew') builder.addCrew(entry.definition, entry.plan.name);
  else builder.addFlow(entry.definition, entry.plan.name);
  return builder.graph.listExposures();
}

class TaintGraphBuilder {
  readonly graph = new TaintGraph();
  /** For each memory partition, the nodes that write to it and recall from it. */
  readonly #nodesByPartition = new Map<string, string[]>();

  constructor(private readonly project: Project) {}

  addCrew(crew: Crew, path: string): Boundary {
    for (const { name, context } of planCrew(crew).tasks)
      for (const earlier of context) this.graph.addEdges([`${path}/${earlier}`], [`${path}/${name}`]);
    const readers = crew.tasks.map((task) => this.#addTask(crew, task, `${path}/${task.name}`));
    const outlets = listNodes(readers);
    // An `afterKickoff` hook can put `run.input` into the crew's result, after every effect of the crew.
    if (crew.hooks?.afterKickoff || this.project.hooks?.afterKickoff)
      readers.push({ node: toResultNode(outlets.at(-1) ?? path) });
    return { readers, outlets, declared: this.#addInputs(crew, readers) };
  }

  #addTask(crew: Crew, task: Task, node: string): InputReader {
    const assignees = listPossibleAgents(crew, task);
    const usesTaskTools = (agent: Agent): boolean => task.agent === undefined || agent === task.agent;
    const tools = assignees.flatMap(
      (agent) => (usesTaskTools(agent) ? task.tools : undefined) ?? listAgentTools(agent),
    );
    this.#addTools(node, tools, { readsResults: true });
    if (task.inputFiles?.some(mayLinkToText))
      this.graph.sources.push({ source: `linked file of task ${task.name}`, nodes: [node] });
    const agents = [...assignees, ...(crew.managerAgent ? [crew.managerAgent] : [])];
    for (const agent of agents) this.#addMemoryAndKnowledge(node, agent, crew.name, crew);

    // Planning, a `beforeKickoff` hook and a guardrail can each bring any input field into the task.
    const mixesInputs = crew.planning || crew.hooks?.beforeKickoff || this.project.hooks?.beforeKickoff;
    if (mixesInputs || task.guardrails?.length) return { node };
    const agentTemplates = agents.flatMap(({ role, goal, backstory }) => [role, goal, backstory]);
    const templates = [task.description, task.expectedOutput, ...(task.inputFiles ?? []), ...agentTemplates];
    return { node, names: findAllPlaceholders(templates) };
  }

  addFlow(flow: FlowDefinition, path: string): Boundary {
    const plan = planFlow(flow);
    const edges = buildEdges(plan);
    const restarts = plan.steps.some((step) => step.kind === 'end' && step.restart);
    for (const step of flow.steps)
      if (step.method === 'agent') this.#addMemoryAndKnowledge(`${path}/${step.name}`, step.agent, flow.name);
    const steps = flow.steps.map((step) => ({
      step,
      ...this.#addStep(step, `${path}/${step.name}`),
      downstream: findReachable(edges, edges.get(step.name) ?? []),
      triggers: listTriggers(plan.steps.find(({ name }) => name === step.name)?.on),
    }));
    // Data passes from one step to another as the trigger's payload, through the flow's state, or in a shared thread.
    for (const from of steps) {
      const writesState = from.step.save !== undefined || ['start', 'listen'].includes(from.step.method);
      for (const to of steps) {
        const toIsDownstream = from.downstream.has(to.step.name);
        const toIsAlwaysEarlier = !restarts && to.downstream.has(from.step.name) && !toIsDownstream;
        const mayFollow = from === to ? restarts || toIsDownstream : !toIsAlwaysEarlier;
        const readsData = hasFunction(to.step) && (to.triggers.includes(from.step.name) || (writesState && mayFollow));
        const thread = getThreadName(from.step);
        const sharesThread = mayFollow && thread !== undefined && thread === getThreadName(to.step);
        if (readsData || sharesThread) this.graph.addEdges(from.outlets, listNodes(to.readers));
      }
    }
    const readers = steps.flatMap(({ readers }) => readers);
    const declared = [
      ...this.#addInputs({ untrusted: listUntrustedInputs(flow) }, readers),
      ...steps.flatMap((step) => step.declared ?? []),
    ];
    return { readers, outlets: steps.flatMap(({ outlets }) => outlets), declared };
  }

  #addStep(step: StepDefinition, node: string): Boundary {
    if (step.method === 'crew') return this.#connectChild(step, node, this.addCrew(step.crew, node));
    if (step.method === 'flow') return this.#connectChild(step, node, this.addFlow(step.flow.definition, node));
    if (step.method === 'router' || step.method === 'sleep') return { readers: [], outlets: [] };
    if (step.method === 'agent') this.#addTools(node, listAgentTools(step.agent), { readsResults: true });
    if (step.method === 'action') this.#addTools(node, [step.tool], { readsResults: false });
    if ('uses' in step && step.uses) this.#addUses(step, node);
    if (step.method === 'receive' && (step.untrusted || takesFile(step.schema)))
      this.graph.sources.push({ source: `message ${step.name}`, nodes: [node] });
    if ('effect' in step && step.effect === 'once')
      this.graph.effects.push({ node, effect: step.name, guarded: false });
    const texts = typeof step.prompt === 'string' ? [step.prompt] : [];
    const names = hasFunction(step) ? undefined : findAllPlaceholders([...listStepTemplates(step), ...texts]);
    return { readers: [{ node, names }], outlets: [node] };
  }

  /** A function may pass anything that it has read to any of its targets, and reads every answer. */
  #addUses(step: StepDefinition, node: string): void {
    this.#addTools(node, listStepTools(step), { readsResults: true });
    for (const child of listStepChildren(step)) {
      const path = `${node}/${child.name}`;
      const { readers, outlets } = 'steps' in child ? this.addFlow(child, path) : this.addCrew(child, path);
      this.graph.addEdges([node], listNodes(readers));
      this.graph.addEdges(outlets, [node]);
    }
  }

  /** Connects a step to the crew or sub-flow that it runs, and returns the boundary of the two together. */
  #connectChild(step: StepDefinition, node: string, child: Boundary): Boundary {
    // An input that is handed to a child is tainted as a whole, whichever of its fields the child reads.
    const readers = child.readers.filter(({ names }) => names?.length !== 0).map((reader) => ({ node: reader.node }));
    if (!hasFunction(step)) return { ...child, readers };
    // A child's failure message may quote its untrusted input, and reaches `save` in the `errors` of a fan-out.
    for (const source of step.each && step.save ? (child.declared ?? []) : [])
      this.graph.sources.findLast((candidate) => candidate.source === source)?.nodes.push(toResultNode(node));
    if (step.inputs !== undefined) this.graph.addEdges([node], listNodes(readers));
    return {
      readers: [{ node }, ...(step.inputs === undefined ? readers : [])],
      outlets: [node, ...child.outlets],
      declared: child.declared,
    };
  }

  /** An agent reads tool results and may then call more tools. An action makes its only call before it has a result. */
  #addTools(node: string, tools: readonly Tool[], { readsResults }: { readsResults: boolean }): void {
    for (const tool of new Set(tools)) {
      const { name, effect, guardsTaint, approval, untrusted } = planTool(tool);
      const nodes = readsResults ? [node] : [toResultNode(node)];
      if (untrusted) this.graph.sources.push({ source: `tool ${name}`, nodes });
      if (effect !== 'read')
        this.graph.effects.push({ node, effect: name, guarded: guardsTaint || approval?.asks === 'always' });
    }
  }

  /** Memory outlives a run, so all nodes that share a partition are connected both ways, even to earlier nodes. */
  #addMemoryAndKnowledge(node: string, agent: Agent, owner: string, crew?: Crew): void {
    for (const source of mergeKnowledge(crew?.knowledge, agent.knowledge).sources) {
      if (typeof source === 'string' || !source.untrusted) continue;
      this.graph.sources.push({
        source: `knowledge ${'path' in source ? source.path : (source.name ?? 'text')}`,
        nodes: [node],
      });
    }
    const memory = mergeMemoryOptions(crew?.memory, agent.memory);
    // The empty holder stands for the partition that agents share.
    for (const holder of memory ? [agent.name, ...(memory.shared ? [''] : [])] : []) {
      const partition = `${memory?.namespace ?? owner}/${holder}`;
      const others = this.#nodesByPartition.get(partition) ?? [];
      this.graph.addEdges([node], others);
      this.graph.addEdges(others, [node]);
      this.#nodesByPartition.set(partition, [...others, node]);
    }
  }

  /** Adds a source for each untrusted input, or one for the whole input, and returns the names of those sources. */
  #addInputs({ untrusted = false }: Pick<Crew, 'untrusted'>, readers: InputReader[]): string[] {
    return (untrusted === true ? [undefined] : untrusted || []).map((name) => {
      const exposed = readers.filter(({ names }) => !names || (name ? names.includes(name) : names.length > 0));
      const source = name ? `input ${name}` : 'input';
      this.graph.sources.push({ source, nodes: listNodes(exposed) });
      return source;
    });
  }
}

const listNodes = (readers: InputReader[]): string[] => readers.map(({ node }) => node);

/** Lists the agents that may work on a task. Delegation carries taint both ways, so they all count as one node. */
function listPossibleAgents(crew: Crew, { agent }: Task): Agent[] {
  return agent && !agent.allowDelegation ? [agent] : listCrewMembers(crew);
}

/** Uploads are untrusted by default, so a field that takes one counts as an untrusted input. */
function listUntrustedInputs({ untrusted = false, input }: FlowDefinition): true | string[] {
  const fileFields = Object.entries(getObjectFields(input) ?? {}).flatMap(([name, field]) =>
    takesFile(field) ? name : [],
  );
  return untrusted === true || [...new Set([...(untrusted || []), ...fileFields])];
}

function hasFunction(step: StepDefinition): boolean {
  const { run, each, inputs, prompt, inputFiles, args, message, save, output } = step;
  return [run, each, inputs, prompt, inputFiles, args, message, save, output].some(
    (option) => typeof option === 'function',
  );
}

function getThreadName(step: StepDefinition): string | undefined {
  if (step.method !== 'agent') return undefined;
  return step.thread === true ? step.name : step.thread;
}
