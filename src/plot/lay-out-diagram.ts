// Gives each node and arrow of a diagram its place, for the SVG renderer and for the console.
import type { Card, Diagram, Junction } from './diagram.js';
import type { Box, Size } from './place-nodes.js';
import { type ArrowRoute, layOutGraph } from './route-arrows.js';
import { measureCard, measureJunction, measureLabel } from './svg-shapes.js';

export interface PlacedDiagram extends Size {
  /** The smallest `x`, which may be negative. */
  left: number;
  cards: (Card & { box: Box })[];
  junctions: (Junction & { box: Box })[];
  /** The arrows that a run took come last, so that they are drawn on top. */
  routes: ArrowRoute[];
}

export function layOutDiagram({ cards, junctions, arrows }: Diagram): PlacedDiagram {
  const sizes = new Map([
    ...junctions.map((junction) => [junction.id, measureJunction(junction)] as const),
    ...cards.map((card) => [card.id, measureCard(card)] as const),
  ]);
  const { boxes, routes, ...bounds } = layOutGraph(sizes, arrows, measureLabel);
  const place = <Node extends { id: string }>(node: Node) => ({ ...node, box: boxes.get(node.id) as Box });
  return {
    ...bounds,
    cards: cards.map(place),
    junctions: junctions.map(place),
    routes: routes.toSorted((first, second) => Number(first.arrow.taken) - Number(second.arrow.taken)),
  };
}
