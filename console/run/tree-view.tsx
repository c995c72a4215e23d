// Draws a run's tree. Only the rows in view exist in the page, so its size does not matter.
import { useVirtualizer } from '@tanstack/react-virtual';
import { ChevronRight } from 'lucide-react';
import { type KeyboardEvent, type ReactNode, useEffect, useRef, useState } from 'react';
import { formatCompact, formatCost, toWords } from '../components/format.js';
import { StatusIcon } from '../components/status.js';
import { Elapsed } from '../components/time.js';
import { getShownStatus, listChildren, listLineage, type TreeNode } from './tree-node.js';

const ROW_HEIGHT = 34;
const PAGE_ROWS = 15;
/** Items begin collapsed from this index on. It depends on the item alone, so rows do not fold up as a run grows. */
const MAX_EXPANDED_ITEMS = 3;

interface Row {
  node: TreeNode;
  level: number;
  position: number;
  siblings: number;
  /** Absent for a leaf. */
  isExpanded?: boolean;
}

function listRows(root: TreeNode, chosen: ReadonlyMap<string, boolean>): Row[] {
  const rows: Row[] = [];
  const visit = (node: TreeNode, level: number, index: number, siblings: number): void => {
    const children = listChildren(node);
    const byDefault = node.kind !== 'item' || (node.index ?? 0) < MAX_EXPANDED_ITEMS;
    const isExpanded = children.length === 0 ? undefined : (chosen.get(node.id) ?? byDefault);
    rows.push({ node, level, position: index + 1, siblings, isExpanded });
    if (isExpanded)
      for (const [position, child] of children.entries()) visit(child, level + 1, position, children.length);
  };
  visit(root, 1, 0, 1);
  return rows;
}

interface TreeViewProps {
  root: TreeNode;
  selected: TreeNode;
  onSelect: (node: TreeNode) => void;
}

export function TreeView({ root, selected, onSelect }: TreeViewProps): ReactNode {
  const [chosen, setChosen] = useState<ReadonlyMap<string, boolean>>(new Map());
  const expandedPath = listLineage(selected.parent).map(({ id }) => [id, true] as const);
  const rows = listRows(root, new Map([...chosen, ...expandedPath]));
  const selectedIndex = rows.findIndex(({ node }) => node.id === selected.id);
  const scroller = useRef<HTMLDivElement>(null);
  const list = useVirtualizer({
    count: rows.length,
    getScrollElement: () => scroller.current,
    estimateSize: () => ROW_HEIGHT,
    overscan: 12,
  });

  const scrolledTo = useRef('');
  useEffect(() => {
    if (scrolledTo.current !== selected.id) list.scrollToIndex(selectedIndex);
    scrolledTo.current = selected.id;
  });

  const select = (node: TreeNode | undefined): void => {
    setChosen(new Map([...chosen, ...expandedPath]));
    if (node) onSelect(node);
  };
  const toggle = ({ node, isExpanded }: Row): void => {
    setChosen(new Map([...chosen, ...expandedPath, [node.id, !isExpanded]]));
    onSelect(node);
  };
  const handleKey = (event: KeyboardEvent): void => {
    const row = rows[selectedIndex];
    const move = (count: number) => (): void =>
      select(rows[Math.max(0, Math.min(rows.length - 1, selectedIndex + count))]?.node);
    const actions: Record<string, () => void> = {
      ArrowDown: move(1),
      ArrowUp: move(-1),
      PageDown: move(PAGE_ROWS),
      PageUp: move(-PAGE_ROWS),
      Home: move(-rows.length),
      End: move(rows.length),
      ArrowRight: () => (row?.isExpanded === false ? toggle(row) : move(Number(row?.isExpanded ?? 0))()),
      ArrowLeft: () => (row?.isExpanded ? toggle(row) : select(selected.parent)),
    };
    const action = event.altKey || event.metaKey ? undefined : actions[event.key];
    if (action) event.preventDefault();
    action?.();
  };

  const shown = list.getVirtualItems();
  const activeId = shown.some(({ index }) => index === selectedIndex) ? `node-${selected.id}` : undefined;
  return (
    <div
      ref={scroller}
      className="tree"
      role="tree"
      aria-label="The run's work"
      aria-activedescendant={activeId}
      tabIndex={0}
      onKeyDown={handleKey}
    >
      <div style={{ height: list.getTotalSize() }}>
        {shown.map(({ index, start }) => {
          const row = rows[index] as Row;
          return (
            <div
              key={row.node.id}
              id={`node-${row.node.id}`}
              role="treeitem"
              aria-level={row.level}
              aria-posinset={row.position}
              aria-setsize={row.siblings}
              aria-expanded={row.isExpanded}
              aria-selected={index === selectedIndex}
              style={{ top: start, height: ROW_HEIGHT, paddingLeft: `calc(${row.level - 1} * var(--indent))` }}
              onClick={({ target }) => ((target as Element).closest('.toggle') ? toggle(row) : select(row.node))}
            >
              <RowContent row={row} />
            </div>
          );
        })}
      </div>
    </div>
  );
}

function RowContent({ row: { node, isExpanded } }: { row: Row }): ReactNode {
  const { kind, name, caption, outcome, isRecorded, inputTokens, outputTokens, cost, startedAt, endedAt } = node;
  const tokens = inputTokens + outputTokens;
  return (
    <>
      <span className="toggle">{isExpanded !== undefined && <ChevronRight />}</span>
      <StatusIcon status={getShownStatus(node)} />
      <bdi className={`name ${kind}`}>{name}</bdi>
      {outcome && <bdi className="tag">{outcome}</bdi>}
      {isRecorded && <span className="tag">recorded</span>}
      <bdi className="caption">{kind === 'step' ? toWords(caption ?? '').toLowerCase() : caption}</bdi>
      <span className="figure tokens">{tokens > 0 && formatCompact(tokens)}</span>
      <span className="figure cost">{tokens > 0 && formatCost(cost)}</span>
      <span className="figure">
        <Elapsed from={startedAt} to={endedAt} />
      </span>
    </>
  );
}
