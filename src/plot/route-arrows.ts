// Lays a diagram out for SVG. `place-nodes.ts` positions the nodes, and this module computes each arrow's path. Arrows
// run vertically through rows and move sideways only between rows, so they never cut through a card or a label.
import type { Arrow } from './diagram.js';
import { type Box, type PlacedArrow, type Point, placeNodes, type Size } from './place-nodes.js';

export interface ArrowRoute {
  arrow: Arrow;
  /** SVG path data, from tail to head. */
  path: string;
  label: Box;
}

/** A part of an arrow's path that is a vertical line. */
interface VerticalSegment {
  x: number;
  top: number;
  bottom: number;
}

/** An arrow between two different nodes, described from top to bottom whichever way it points. */
interface Span {
  arrow: Arrow;
  label: Box;
  /** The arrow points upwards, from `lower` to `upper`. */
  rising: boolean;
  upper: Box;
  lower: Box;
  /** Where the arrow crosses the rows between its two nodes. */
  between: VerticalSegment[];
}

/** The height of each row of cards or labels, by the `y` of its centre. */
type RowHeights = ReadonlyMap<number, number>;

/** How far a self-loop extends from the right side of its card. */
const LOOP_REACH = 26;
/** The vertical distance between the self-loops of one card. */
const LOOP_PITCH = 38;
const ARROWHEAD_LENGTH = 7;

export function layOutGraph(
  sizes: ReadonlyMap<string, Size>,
  arrows: readonly Arrow[],
  measureLabel: (arrow: Arrow) => Size,
): Size & { left: number; boxes: Map<string, Box>; routes: ArrowRoute[] } {
  // Dagre is not given the self-loops. Their nodes are enlarged instead, to keep room for them.
  const listSelfLoops = (id: string): Arrow[] => arrows.filter(({ from, to }) => from === id && to === id);
  const paddedSizes = [...sizes].map(([id, { width, height }]): [string, Size] => {
    const loops = listSelfLoops(id).map((arrow) => measureLabel(arrow).width + LOOP_REACH + 6);
    return [id, { width: width + 2 * Math.max(0, ...loops), height: Math.max(height, loops.length * LOOP_PITCH) }];
  });
  const connectingArrows = arrows.filter(({ from, to }) => from !== to);
  const { width, height, centres, placedArrows } = placeNodes(new Map(paddedSizes), connectingArrows, measureLabel);

  const boxes = new Map(
    [...sizes].map(([id, size]): [string, Box] => [id, { x: 0, y: 0, ...centres.get(id), ...size }]),
  );
  const rowHeights = measureRows([...boxes.values(), ...placedArrows.map(({ placed }) => placed)]);
  const spans = placedArrows.map((placedArrow) => toSpan(placedArrow, boxes, rowHeights));
  const routes = spans.map((span) => routeSpan(span, spans, rowHeights));
  const loops = [...boxes].flatMap(([id, box]) =>
    listSelfLoops(id).map((arrow, index, all) =>
      routeSelfLoop(arrow, box, index - (all.length - 1) / 2, measureLabel(arrow)),
    ),
  );

  // Dagre's own bounds leave out the arrows that have no label.
  const waypointXs = spans.flatMap(({ between }) => between.map(({ x }) => x));
  const left = waypointXs.reduce((min, x) => Math.min(min, x), 0);
  const right = waypointXs.reduce((max, x) => Math.max(max, x), width);
  return { left, width: right - left, height, boxes, routes: [...routes, ...loops] };
}

function measureRows(boxes: Box[]): RowHeights {
  const rowHeights = new Map<number, number>();
  for (const { y, height } of boxes) {
    if (height > 0) rowHeights.set(y, Math.max(height, rowHeights.get(y) ?? 0));
  }
  return rowHeights;
}

/** Returns the segment that crosses the whole height of a point's row. */
function crossRow({ x, y }: Point, rowHeights: RowHeights): VerticalSegment {
  const half = (rowHeights.get(y) ?? 0) / 2;
  return { x, top: y - half, bottom: y + half };
}

function toSpan({ arrow, placed }: PlacedArrow, boxes: ReadonlyMap<string, Box>, rowHeights: RowHeights): Span {
  const getBox = (id: string): Box => boxes.get(id) ?? { x: 0, y: 0, width: 0, height: 0 };
  const [from, to] = [getBox(arrow.from), getBox(arrow.to)];
  const rising = from.y > to.y;
  const between = placed.points
    .slice(1, -1)
    .filter(({ y }) => rowHeights.has(y))
    .sort((first, second) => first.y - second.y)
    .map((point) => crossRow(point, rowHeights));
  return { arrow, label: placed, rising, upper: rising ? to : from, lower: rising ? from : to, between };
}

function routeSpan(span: Span, allSpans: Span[], rowHeights: RowHeights): ArrowRoute {
  const { arrow, label, rising, upper, lower, between } = span;
  const [start, end] = [upper.y + upper.height / 2, lower.y - lower.height / 2];
  // The segment that carries the arrowhead is at least as long as the arrowhead.
  const first = {
    x: findPortX(span, 'upper', allSpans),
    top: start,
    bottom: Math.max(crossRow(upper, rowHeights).bottom, start + (rising ? ARROWHEAD_LENGTH : 0)),
  };
  const last = {
    x: findPortX(span, 'lower', allSpans),
    top: Math.min(crossRow(lower, rowHeights).top, end - (rising ? 0 : ARROWHEAD_LENGTH)),
    bottom: end,
  };
  return { arrow, label, path: buildPath([first, ...between, last], rising) };
}

/**
 * Chooses where an arrow meets the edge of its upper or lower node. The arrows that share that edge keep their
 * left-to-right order and a minimum gap, and each is as near to where it is heading as the others allow.
 */
function findPortX(span: Span, side: 'upper' | 'lower', allSpans: Span[]): number {
  const getHeadingX = ({ between, upper, lower }: Span): number =>
    side === 'upper' ? (between[0] ?? lower).x : (between.at(-1) ?? upper).x;
  const siblings = allSpans
    .filter((other) => other[side] === span[side])
    .sort((first, second) => getHeadingX(first) - getHeadingX(second));
  const { x, width } = span[side];
  const maxOffset = Math.max(4, width / 2 - 22);
  const gap = Math.min(18, (2 * maxOffset) / Math.max(1, siblings.length - 1));
  const index = siblings.indexOf(span);
  // Each arrow leaves room for the siblings on its right, and is pushed along by the siblings on its left.
  const preferredXs = siblings.map((sibling, slot) =>
    Math.min(x + maxOffset - (siblings.length - 1 - slot) * gap, getHeadingX(sibling)),
  );
  const lowerBounds = preferredXs.slice(0, index + 1).map((preferredX, slot) => preferredX + (index - slot) * gap);
  return Math.max(x - maxOffset + index * gap, ...lowerBounds);
}

const formatPoint = (x: number, y: number): string => `${Math.round(x * 10) / 10} ${Math.round(y * 10) / 10}`;

/** Joins the vertical segments with S-curves, in the arrow's direction. */
function buildPath(segments: VerticalSegment[], rising: boolean): string {
  const legs = segments.map(({ x, top, bottom }) => ({
    x,
    enter: rising ? bottom : top,
    leave: rising ? top : bottom,
  }));
  if (rising) legs.reverse();
  return legs
    .map(({ x, enter, leave }, index) => {
      const previous = legs[index - 1];
      if (previous === undefined) return `M${formatPoint(x, enter)}L${formatPoint(x, leave)}`;
      const middle = (previous.leave + enter) / 2;
      return `C${formatPoint(previous.x, middle)} ${formatPoint(x, middle)} ${formatPoint(x, enter)}L${formatPoint(x, leave)}`;
    })
    .join('');
}

/** Routes an arrow from a card to itself. `slot` is the loop's offset from the card's centre, counted in loops. */
function routeSelfLoop(arrow: Arrow, box: Box, slot: number, size: Size): ArrowRoute {
  const side = box.x + box.width / 2;
  const [y, far] = [box.y + slot * LOOP_PITCH, side + LOOP_REACH];
  const onCard = box.y + slot * Math.min(LOOP_PITCH, box.height / 3);
  return {
    arrow,
    path: `M${formatPoint(side, onCard + 7)}C${formatPoint(far + 6, y + 16)} ${formatPoint(far + 6, y - 16)} ${formatPoint(side, onCard - 7)}`,
    label: { ...size, x: far + 2 + size.width / 2, y },
  };
}
