// Positions a diagram's nodes in rows with dagre. Dagre's result depends heavily on details such as edge order, so a
// small graph is laid out in several variants and the tidiest one is kept.
import { Graph, layout } from '@dagrejs/dagre';
import type { Arrow } from './diagram.js';

export interface Size {
  width: number;
  height: number;
}

export interface Point {
  x: number;
  y: number;
}

/** A rectangle whose centre is at `x` and `y`. */
export type Box = Size & Point;

export interface PlacedArrow {
  arrow: Arrow;
  /** Dagre's edge object, which it fills in with the label's box and the points that the arrow passes through. */
  placed: Box & { points: Point[] };
}

export interface Placement extends Size {
  centres: Map<string, Point>;
  placedArrows: PlacedArrow[];
}

interface LayoutVariant {
  /** Seeds the shuffle of the order in which the arrows are given to dagre. 1 keeps their order. */
  stride: number;
  /** Lets dagre reorder each row, which usually but not always removes crossings. */
  reorder: boolean;
  /** The minimum length, in rows, of an arrow into a final step that several arrows share. */
  drop: number;
}

const VARIANTS = [1, 60, 7, 17, 23, 38].flatMap((stride) =>
  [true, false].flatMap((reorder) => [1, 2].map((drop): LayoutVariant => ({ stride, reorder, drop }))),
);
const MAX_ARROWS_TO_COMPARE = 40;
/** A prime above `MAX_ARROWS_TO_COMPARE`, so that every stride gives each arrow a distinct shuffle key. */
const SHUFFLE_MODULUS = 61;
const CROSSING_COST = 400;

export function placeNodes(
  sizes: ReadonlyMap<string, Size>,
  arrows: readonly Arrow[],
  measureLabel: (arrow: Arrow) => Size,
): Placement {
  return VARIANTS.slice(0, arrows.length > MAX_ARROWS_TO_COMPARE ? 1 : undefined)
    .map((variant) => placeWithVariant(sizes, arrows, measureLabel, variant))
    .reduce((best, next) => (computeLayoutCost(next) < computeLayoutCost(best) ? next : best));
}

function placeWithVariant(
  sizes: ReadonlyMap<string, Size>,
  arrows: readonly Arrow[],
  measureLabel: (arrow: Arrow) => Size,
  { stride, reorder, drop }: LayoutVariant,
): Placement {
  const graph = new Graph({ multigraph: true });
  graph.setGraph({ nodesep: 40, edgesep: 24, ranksep: arrows.some(({ label }) => label) ? 68 : 52 });
  for (const [id, size] of sizes) graph.setNode(id, { ...size });
  const getShuffleKey = (arrow: Arrow): number => ((arrows.indexOf(arrow) + 1) * stride) % SHUFFLE_MODULUS;
  const ordered =
    stride === 1 ? arrows : arrows.toSorted((first, second) => getShuffleKey(first) - getShuffleKey(second));
  const placedArrows = ordered.map((arrow, index): PlacedArrow => {
    // An arrow that closes a loop is laid out reversed, so that steps keep the order in which they first run.
    const [upper, lower] = arrow.closesLoop ? [arrow.to, arrow.from] : [arrow.from, arrow.to];
    const weight = (arrow.line === 'plain' && !arrow.closesLoop ? 4 : 1) + (arrow.from === 'kickoff' ? 1 : 0);
    const endsAtSharedSink =
      !arrows.some(({ from }) => from === lower) && arrows.filter(({ to }) => to === lower).length > 1;
    const minlen = endsAtSharedSink ? drop : 1;
    const placed = { ...measureLabel(arrow), x: 0, y: 0, points: [], weight, minlen, labelpos: 'c' };
    graph.setEdge(upper, lower, placed, String(index));
    return { arrow, placed };
  });
  layout(graph, { disableOptimalOrderHeuristic: !reorder });
  const { width, height }: Size = graph.graph();
  return { width, height, placedArrows, centres: new Map([...sizes.keys()].map((id) => [id, graph.node(id)])) };
}

/** Adds up a layout's crossings, the sideways travel of its arrows, and its height. Lower is tidier. */
function computeLayoutCost({ placedArrows, centres, height }: Placement): number {
  const segments = placedArrows.flatMap(({ arrow, placed }) => {
    const points = [arrow.from, arrow.to].flatMap((id) => centres.get(id) ?? []).concat(placed.points.slice(1, -1));
    points.sort((first, second) => first.y - second.y);
    const weight = arrow.line === 'plain' && !arrow.closesLoop ? 2 : 1;
    return points.slice(1).map((bottom, index) => ({ top: points[index] ?? bottom, bottom, weight }));
  });
  return segments.reduce((sum, { top, bottom, weight }) => {
    const crossed = segments.filter(
      (other) => other.top.y === top.y && other.top.x > top.x && other.bottom.x < bottom.x,
    );
    return sum + crossed.length * CROSSING_COST + weight * Math.abs(top.x - bottom.x);
  }, height);
}
