// Folds a run's events into its tree, one event at a time. An event's source says where it belongs, and its span says
// which visit, turn or call it is about. Events of earlier releases have no span, and are paired by their order.
import type { RunError } from '../../src/protocol/failure.js';
import type { EventType, RunEvent } from '../../src/protocol/run-events.js';
import { createNode, findCurrentTurn, isOpen, listLineage, type NodeStatus, type TreeNode } from './tree-node.js';

type EventOf<Type extends EventType> = Extract<RunEvent, { type: Type }>;
type NodeFields = Pick<TreeNode, 'kind' | 'name'> & Partial<TreeNode>;

const WAITING_STEP_KINDS = ['humanFeedback', 'receive', 'sleep'];
const SOURCE_SEGMENTS = /\[\d+\]|\/[^/[]*/g;

export class RunTree {
  readonly root = createNode({ id: '0', kind: 'run', name: '', source: '', startedAt: 0 });
  /** The sequence number of the latest event. */
  sequence = 0;
  readonly #byId = new Map([[this.root.id, this.root]]);
  /** The latest node of each span, of each request, and of each name below a node. */
  readonly #latest = new Map<string, TreeNode>();
  #undo: TreeNode | undefined;
  #latestTime: string | undefined;

  find(id: string): TreeNode | undefined {
    const agent = this.#byId.get(id.replace(/\.\d+$/, ''));
    return this.#byId.get(id) ?? (agent && (findCurrentTurn(agent) ?? agent));
  }

  add(event: RunEvent): void {
    if (event.sequence <= this.sequence) return;
    if (this.sequence === 0)
      Object.assign(this.root, { name: event.source, source: event.source, startedAt: Date.parse(event.time) });
    this.sequence = event.sequence;
    this.#latestTime = event.time;
    // A reset can take a run on past its last event.
    if (!isOpen(this.root)) Object.assign(this.root, { status: 'running', endedAt: undefined, error: undefined });
    this.#apply(event);
  }

  /** Says that no event will follow. A run that the server has stopped writes no last one. */
  end(): void {
    if (isOpen(this.root) && this.#latestTime) this.#close(this.root, { time: this.#latestTime }, 'stopped');
  }

  #apply(event: RunEvent): void {
    const { type, payload } = event;
    switch (type) {
      case 'run.started':
        return;
      case 'run.completed':
        return this.#close(this.root, event, 'done', { outcome: payload.outcome });
      case 'run.failed':
        return this.#close(this.root, event, 'failed', { error: payload });
      case 'run.cancelled':
        return this.#close(this.root, event, 'stopped');
      case 'run.undoing':
        this.#undo = this.#open(this.#locate(event), event, { kind: 'undo', name: 'Undo' });
        return;
      case 'step.started': {
        const status = WAITING_STEP_KINDS.includes(payload.kind) ? 'waiting' : 'running';
        return this.#openNamed(event, { kind: 'step', name: payload.step, caption: payload.kind, status });
      }
      case 'task.started':
        return this.#openNamed(event, { kind: 'task', name: payload.task, caption: 'task' });
      case 'step.finished':
        return this.#closeNamed(event, 'step', 'done', { outcome: payload.label });
      case 'step.failed':
        return this.#closeNamed(event, 'step', 'failed', { outcome: payload.label, error: toError(payload) });
      case 'step.withdrawn':
        return this.#closeNamed(event, 'step', 'stopped');
      case 'task.finished':
        return this.#closeNamed(event, 'task', 'done', { isRecorded: payload.reused });
      case 'task.failed':
        return this.#closeNamed(event, 'task', 'failed', { error: toError(payload) });
      case 'task.skipped':
        return this.#closeNamed(event, 'task', 'skipped');
      case 'item.finished':
        return this.#close(this.#locate(event), event, 'done');
      case 'item.failed':
        return this.#close(this.#locate(event), event, 'failed', { error: toError(payload) });
      case 'crew.started':
      case 'flow.started':
        if (event.source.endsWith(']')) this.#locate(event).caption = 'crew' in payload ? payload.crew : payload.flow;
        return;
      case 'crew.finished':
      case 'flow.finished':
        return this.#closeIfCall(this.#locate(event), event, 'done');
      case 'crew.failed':
      case 'flow.failed':
        return this.#closeIfCall(this.#locate(event), event, 'failed');
      case 'agent.started':
        return this.#openAgent(event);
      case 'agent.turn':
        return this.#addTurn(event);
      case 'agent.finished': {
        const agent = this.#findAgent(event, payload.agent);
        this.#close(agent, event, 'done');
        return this.#closeIfCall(agent?.parent, event, 'done');
      }
      case 'tool.started':
        return this.#reopen(this.#findOrAddTool(event));
      case 'tool.finished':
      case 'tool.failed':
      case 'tool.undone':
        return this.#closeTool(event);
      case 'request.opened':
        return this.#openRequest(event);
      case 'request.settled':
        return this.#close(this.#latest.get(payload.request), event, 'done', { outcome: payload.decision });
      case 'request.withdrawn':
        return this.#close(this.#latest.get(payload.request), event, 'stopped');
      default:
        (('agent' in payload && this.#findAgent(event, payload.agent)) || this.#locate(event)).events.push(event);
    }
  }

  /** Finds the innermost node that a source names. Items and calls have no event of their own to begin with. */
  #locate({ source, time }: Pick<RunEvent, 'source' | 'time'>): TreeNode {
    let node = this.root;
    for (const { 0: segment, index } of source.matchAll(SOURCE_SEGMENTS)) {
      const key = `${node.id}|${segment}`;
      if (segment.startsWith('[') && !this.#latest.has(key)) {
        const kind = node.kind === 'task' || node.caption === 'code' ? 'call' : 'item';
        const number = Number(segment.slice(1, -1));
        const name = `${kind === 'call' ? 'Call' : 'Item'} ${number}`;
        const fields = { id: `${node.id}-${number}`, kind, name, index: number } as const;
        this.#latest.set(key, this.#open(node, { source: source.slice(0, index) + segment, time }, fields));
      }
      node = this.#latest.get(key) ?? node;
    }
    return node;
  }

  #open(parent: TreeNode, { source, time }: Pick<RunEvent, 'source' | 'time'>, fields: NodeFields): TreeNode {
    const node = createNode({ id: String(this.sequence), source, startedAt: Date.parse(time), parent, ...fields });
    // Parallel items report in any order, and are listed by their index.
    const isLater = ({ index = -1 }: TreeNode): boolean => index > (node.index ?? Number.POSITIVE_INFINITY);
    parent.children.splice(parent.children.findLastIndex((sibling) => !isLater(sibling)) + 1, 0, node);
    this.#byId.set(node.id, node);
    if (node.span) this.#latest.set(`${node.kind}|${node.span}`, node);
    if (node.status === 'waiting') countWait(node, 1);
    return node;
  }

  #findBySpan(kind: TreeNode['kind'], { span }: RunEvent): TreeNode | undefined {
    return this.#latest.get(`${kind}|${span}`);
  }

  /** A retry does the same work under the same span. */
  #reopen(node: TreeNode, status: NodeStatus = 'running'): void {
    if (isOpen(node)) return;
    Object.assign(node, { status, endedAt: undefined, error: undefined, outcome: undefined });
    if (status === 'waiting') countWait(node, 1);
  }

  #close(
    node: TreeNode | undefined,
    event: { time: string },
    status: NodeStatus,
    fields: Partial<TreeNode> = {},
  ): void {
    if (!node) return;
    const closeBelow = ({ children }: TreeNode): void => {
      for (const child of children)
        if (isOpen(child))
          this.#close(child, event, child.kind === 'undo' && status !== 'stopped' ? 'done' : 'stopped');
        else if (child.kind === 'turn') closeBelow(child);
    };
    closeBelow(node);
    if (node.status === 'waiting') countWait(node, -1);
    Object.assign(node, fields, { status, endedAt: Date.parse(event.time) });
  }

  #closeIfCall(node: TreeNode | undefined, event: RunEvent, status: NodeStatus): void {
    if (node?.kind === 'call') this.#close(node, event, status);
  }

  #openNamed(event: RunEvent, fields: NodeFields): void {
    const parent = this.#locate({ ...event, source: event.source.slice(0, event.source.lastIndexOf('/')) });
    const known = this.#findBySpan(fields.kind, event);
    if (known) this.#reopen(known, fields.status);
    this.#latest.set(
      `${parent.id}|/${fields.name}`,
      known ?? this.#open(parent, event, { ...fields, span: event.span }),
    );
  }

  /** A task that was skipped or reused ends without having started. */
  #closeNamed(event: RunEvent, kind: 'step' | 'task', status: NodeStatus, fields?: Partial<TreeNode>): void {
    const find = (): TreeNode => this.#findBySpan(kind, event) ?? this.#locate(event);
    const name = event.source.slice(event.source.lastIndexOf('/') + 1);
    if (find().source !== event.source) this.#openNamed(event, { kind, name, caption: kind });
    this.#close(find(), event, status, fields);
  }

  /** One role may hold several conversations at one source at once, as when a manager delegates twice in a turn. */
  #findAgent(event: RunEvent, role: string): TreeNode | undefined {
    const own = this.#latest.get(`agent|${event.agentSpan}`);
    return own?.name === role ? own : this.#latest.get(`${this.#locate(event).id}|agent ${role}`);
  }

  /** What an agent calls belongs to its latest turn. */
  #findCaller(event: RunEvent, role: string | undefined): TreeNode {
    return (role !== undefined && this.#findAgent(event, role)?.children.at(-1)) || this.#locate(event);
  }

  #openAgent(event: EventOf<'agent.started'>): void {
    const { agent: name, delegatedBy } = event.payload;
    const known = this.#findBySpan('agent', event);
    if (known) this.#reopen(known);
    const node =
      known ??
      this.#open(this.#findCaller(event, delegatedBy), event, {
        kind: 'agent',
        name,
        caption: 'agent',
        span: event.span,
      });
    this.#latest.set(`${this.#locate(event).id}|agent ${name}`, node);
  }

  #addTurn(event: EventOf<'agent.turn'>): void {
    const { agent: role, model, inputTokens, outputTokens, cost, recorded } = event.payload;
    const agent = this.#findAgent(event, role);
    if (!agent) return;
    // An agent that has answered takes more turns to revise its answer.
    this.#reopen(agent);
    const number = agent.children.length + 1;
    const startedAt = findCurrentTurn(agent)?.startedAt ?? Date.parse(event.time);
    const fields = {
      id: `${agent.id}.${number}`,
      name: `Turn ${number}`,
      caption: model,
      startedAt,
      isRecorded: recorded,
    };
    const turn =
      this.#findBySpan('turn', event) ?? this.#open(agent, event, { kind: 'turn', span: event.span, ...fields });
    this.#latest.set(`turn in ${event.source}`, turn);
    // A turn that begins by summarising a full context has two model calls, and ends with the second.
    if (isOpen(turn) || !recorded) this.#close(turn, event, 'done');
    for (const node of recorded ? [] : listLineage(turn)) {
      node.inputTokens += inputTokens;
      node.outputTokens += outputTokens;
      node.cost = cost === undefined || node.cost === undefined ? undefined : node.cost + cost;
    }
  }

  #findOrAddTool(event: EventOf<'tool.started' | 'tool.finished' | 'tool.failed' | 'tool.undone'>): TreeNode {
    const { type, payload, span } = event;
    const name = type === 'tool.undone' ? `${payload.tool}.undo` : payload.tool;
    const parent =
      (name.endsWith('.undo') && this.#undo) || this.#findCaller(event, 'agent' in payload ? payload.agent : undefined);
    const isOldestOpen = (node: TreeNode): boolean => node.kind === 'tool' && node.name === name && isOpen(node);
    const known = span
      ? this.#findBySpan('tool', event)
      : type !== 'tool.started' && parent.children.find(isOldestOpen);
    return known || this.#open(parent, event, { kind: 'tool', name, caption: 'tool', span });
  }

  #closeTool(event: EventOf<'tool.finished' | 'tool.failed' | 'tool.undone'>): void {
    const { type, payload } = event;
    const tool = this.#findOrAddTool(event);
    const status = type === 'tool.failed' ? 'failed' : 'done';
    // A call that was made in this run stays so when a retry reads its receipt.
    const isRecorded = tool.isRecorded ?? (type === 'tool.finished' && payload.recorded === true);
    this.#close(
      tool,
      event,
      status,
      type === 'tool.failed' ? { error: toError(payload) } : { isRecorded, error: undefined },
    );
    this.#closeIfCall(tool.parent, event, status);
  }

  #openRequest(event: EventOf<'request.opened'>): void {
    const { request, kind, tool } = event.payload;
    const known = this.#latest.get(request);
    if (known) return this.#reopen(known, 'waiting');
    const turn =
      this.#latest.get(`agent|${event.agentSpan}`)?.children.at(-1) ?? this.#latest.get(`turn in ${event.source}`);
    const isTurnsCall = tool !== undefined && turn?.parent?.status === 'running';
    const parent = (tool?.endsWith('.undo') && this.#undo) || (isTurnsCall ? turn : this.#locate(event));
    const names = {
      approval: `Approve ${tool}`,
      feedback: 'Feedback',
      outcome_unknown: `Outcome of ${tool}`,
      error: 'Held error',
    };
    const fields = { kind: 'request', name: names[kind], caption: 'request', request, status: 'waiting' } as const;
    this.#latest.set(request, this.#open(parent, event, fields));
  }
}

const toError = ({ code, message }: RunError): RunError => ({ code, message });

function countWait(node: TreeNode, change: number): void {
  for (const ancestor of listLineage(node.parent)) ancestor.waits += change;
}
