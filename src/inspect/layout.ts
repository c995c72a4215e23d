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

/** `x` and `y` are its centre. */
export type Box = Size & Point;

export interface Route {
  arrow: Arrow;
  /** SVG path data, from tail to head. */
  path: string;
  label: Box;
}

type Placed = Box & { points: Point[] };

/** A stretch on which an arrow runs straight down. */
interface Stretch {
  x: number;
  top: number;
  bottom: number;
}

const LOOP_REACH = 26;
const LOOP_PITCH = 38;
const HEAD = 7;

/** Places nodes in rows from top to bottom, and leads arrows between them. */
export function layOut(
  sizes: ReadonlyMap<string, Size>,
  arrows: readonly Arrow[],
  labelSize: (arrow: Arrow) => Size,
): Size & { boxes: Map<string, Box>; routes: Route[] } {
  const graph = new Graph({ multigraph: true });
  graph.setGraph({ nodesep: 36, edgesep: 24, ranksep: 56 });
  const loopsAt = (id: string): Arrow[] => arrows.filter(({ from, to }) => from === id && to === id);
  for (const [id, { width, height }] of sizes) {
    const loops = loopsAt(id).map((arrow) => labelSize(arrow).width + LOOP_REACH + 6);
    graph.setNode(id, {
      width: width + 2 * Math.max(0, ...loops),
      height: Math.max(height, loops.length * LOOP_PITCH),
    });
  }
  // An arrow that closes a loop is laid out reversed, so that steps keep the order in which they first run.
  const links = arrows
    .filter(({ from, to }) => from !== to)
    .map((arrow, index) => {
      const [v, w] = arrow.back ? [arrow.to, arrow.from] : [arrow.from, arrow.to];
      const weight = arrow.line === 'plain' && !arrow.back ? 4 : 1;
      const placed: Placed = { ...labelSize(arrow), x: 0, y: 0, points: [] };
      graph.setEdge(v, w, Object.assign(placed, { weight, labelpos: 'c' }), String(index));
      return { arrow, placed };
    });
  layout(graph);

  const boxes = new Map([...sizes].map(([id, size]): [string, Box] => [id, { ...graph.node(id), ...size }]));
  const boxOf = (id: string): Box => boxes.get(id) ?? { x: 0, y: 0, width: 0, height: 0 };
  // Arrows move sideways only between rows, so they never cut a card or a label.
  const rows = new Map<number, number>();
  for (const { y, height } of [...boxes.values(), ...links.map(({ placed }) => placed)]) {
    if (height > 0) rows.set(y, Math.max(height, rows.get(y) ?? 0));
  }
  const across = ({ x, y }: Point): Stretch => {
    const half = (rows.get(y) ?? 0) / 2;
    return { x, top: y - half, bottom: y + half };
  };
  const runs = links.map(({ arrow, placed }) => {
    const rising = boxOf(arrow.from).y > boxOf(arrow.to).y;
    const [upper, lower] = rising ? [arrow.to, arrow.from] : [arrow.from, arrow.to];
    const between = placed.points.slice(1, -1).filter(({ y }) => rows.has(y));
    return { arrow, placed, rising, upper, lower, between: between.sort((a, b) => a.y - b.y).map(across) };
  });
  type Run = (typeof runs)[number];
  const port = (run: Run, side: 'upper' | 'lower'): number => {
    const heading = ({ between, upper, lower }: Run): number =>
      side === 'upper' ? (between[0] ?? boxOf(lower)).x : (between.at(-1) ?? boxOf(upper)).x;
    const sharing = runs.filter((other) => other[side] === run[side]).sort((a, b) => heading(a) - heading(b));
    const { x, width } = boxOf(run[side]);
    const pitch = Math.min(22, Math.max(0, width - 36) / Math.max(1, sharing.length - 1));
    return x + (sharing.indexOf(run) - (sharing.length - 1) / 2) * pitch;
  };

  const routes = runs.map((run): Route => {
    const [upper, lower] = [boxOf(run.upper), boxOf(run.lower)];
    const [start, end] = [upper.y + upper.height / 2, lower.y - lower.height / 2];
    const stretches = [
      { x: port(run, 'upper'), top: start, bottom: Math.max(across(upper).bottom, start + (run.rising ? HEAD : 0)) },
      ...run.between,
      { x: port(run, 'lower'), top: Math.min(across(lower).top, end - (run.rising ? 0 : HEAD)), bottom: end },
    ];
    return { arrow: run.arrow, label: run.placed, path: pathThrough(stretches, run.rising) };
  });
  const loops = [...boxes].flatMap(([id, box]) =>
    loopsAt(id).map((arrow, index, all) => loopRoute(arrow, box, index - (all.length - 1) / 2, labelSize(arrow))),
  );
  const { width, height }: Size = graph.graph();
  return { width, height, boxes, routes: [...routes, ...loops] };
}

const at = (x: number, y: number): string => `${Math.round(x * 10) / 10} ${Math.round(y * 10) / 10}`;

function pathThrough(stretches: Stretch[], rising: boolean): string {
  const legs = stretches.map(({ x, top, bottom }) => ({
    x,
    enter: rising ? bottom : top,
    leave: rising ? top : bottom,
  }));
  if (rising) legs.reverse();
  return legs
    .map(({ x, enter, leave }, index) => {
      const last = legs[index - 1];
      if (last === undefined) return `M${at(x, enter)}L${at(x, leave)}`;
      const middle = (last.leave + enter) / 2;
      return `C${at(last.x, middle)} ${at(x, middle)} ${at(x, enter)}L${at(x, leave)}`;
    })
    .join('');
}

function loopRoute(arrow: Arrow, box: Box, slot: number, size: Size): Route {
  const side = box.x + box.width / 2;
  const [y, far] = [box.y + slot * LOOP_PITCH, side + LOOP_REACH];
  const onCard = box.y + slot * Math.min(LOOP_PITCH, box.height / 3);
  return {
    arrow,
    path: `M${at(side, onCard + 7)}C${at(far + 6, y + 16)} ${at(far + 6, y - 16)} ${at(side, onCard - 7)}`,
    label: { ...size, x: far + 2 + size.width / 2, y },
  };
}
