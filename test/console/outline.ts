import { RunTree } from '../../console/run/run-tree.js';
import { getShownStatus, listChildren } from '../../console/run/tree-node.js';

export function buildTree(events): RunTree {
  const tree = new RunTree();
  for (const event of events) tree.add(event);
  return tree;
}

/** One line for each node, with its status unless it is done. */
export function outline(node, indent = ''): string[] {
  const status = getShownStatus(node);
  const line =
    indent +
    [node.name, node.outcome && `-> ${node.outcome}`, status !== 'done' && `(${status})`].filter(Boolean).join(' ');
  return [line, ...listChildren(node).flatMap((child) => outline(child, `${indent}  `))];
}
