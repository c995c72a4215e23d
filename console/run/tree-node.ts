// A node of a run's tree, and the functions that read one.
import type { RunError } from '../../src/protocol/failure.js';
import type { RunEvent } from '../../src/protocol/run-events.js';

export type NodeStatus = 'running' | 'waiting' | 'done' | 'failed' | 'stopped' | 'skipped';

export interface TreeNode {
  /** The same whenever the run's events are read, so that a URL can name the node. */
  id: string;
  /** An `item` belongs to a fan-out or a batch, and a `call` is made from inside a step. */
  kind: 'run' | 'step' | 'item' | 'call' | 'task' | 'agent' | 'turn' | 'tool' | 'request' | 'undo';
  name: string;
  /** What kind of thing it is in the user's terms, such as `router`, or the model of a turn. */
  caption?: string;
  /** The label that it chose, or the decision that it got. */
  outcome?: string;
  source: string;
  span?: string;
  /** The number of an item or a call, as its source has it. */
  index?: number;
  /** The id of a request. */
  request?: string;
  status: NodeStatus;
  startedAt: number;
  endedAt?: number;
  /** The sums over this node and all below it. The cost is absent once a price is unknown. */
  inputTokens: number;
  outputTokens: number;
  cost?: number;
  /** How many requests and waiting steps below it are open. */
  waits: number;
  /** The result came from an earlier attempt or run, and nothing was paid or done. */
  isRecorded?: boolean;
  error?: RunError;
  /** The events about it that made no node, such as retries. */
  events: RunEvent[];
  parent?: TreeNode;
  children: TreeNode[];
}

export const isOpen = ({ status }: TreeNode): boolean => status === 'running' || status === 'waiting';

export const getShownStatus = (node: TreeNode): NodeStatus =>
  isOpen(node) && node.waits > 0 ? 'waiting' : node.status;

export function createNode(
  fields: Pick<TreeNode, 'id' | 'kind' | 'name' | 'source' | 'startedAt'> & Partial<TreeNode>,
): TreeNode {
  return { status: 'running', inputTokens: 0, outputTokens: 0, cost: 0, waits: 0, events: [], children: [], ...fields };
}

/** From the node up to the root. */
export function listLineage(node: TreeNode | undefined): TreeNode[] {
  return node ? [node, ...listLineage(node.parent)] : [];
}

/**
 * The turn that an agent is taking now. No event announces a turn before its reply, but one is under way whenever the
 * agent has nothing else to wait for. It has the id that the finished turn will have.
 */
export function findCurrentTurn(agent: TreeNode): TreeNode | undefined {
  if (agent.kind !== 'agent' || agent.status !== 'running') return undefined;
  const last = agent.children.at(-1);
  if (last?.children.some(isOpen)) return undefined;
  const number = agent.children.length + 1;
  const startedAt = Math.max(agent.startedAt, ...[last, ...(last?.children ?? [])].map((node) => node?.endedAt ?? 0));
  return createNode({
    id: `${agent.id}.${number}`,
    kind: 'turn',
    name: `Turn ${number}`,
    source: agent.source,
    startedAt,
    parent: agent,
  });
}

export function listChildren(node: TreeNode): TreeNode[] {
  const turn = findCurrentTurn(node);
  return turn ? [...node.children, turn] : node.children;
}
