// Renders a diagram as a standalone SVG: measures the nodes, lays them out, and draws the shapes under a heading.
import type { Diagram } from './diagram.js';
import { escapeMarkup } from './diagram-text.js';
import { estimateWidth } from './measure-text.js';
import { layOutDiagram } from './route-arrows.js';
import {
  ARROW_HEADS,
  drawCard,
  drawJunction,
  drawRoute,
  measureCard,
  measureJunction,
  measureLabel,
} from './svg-shapes.js';

const MARGIN = 32;
const HEADING_HEIGHT = 76;

export function renderSvg({ kind, name, notes, cards, junctions, arrows, hasTrail }: Diagram): string {
  const sizes = new Map([
    ...junctions.map((junction) => [junction.id, measureJunction(junction)] as const),
    ...cards.map((card) => [card.id, measureCard(card)] as const),
  ]);
  const graph = layOutDiagram(sizes, arrows, measureLabel);
  const summary = [kind, ...notes].join(' · ');
  const contentWidth = Math.max(
    graph.width,
    estimateWidth(name, { size: 18, bold: true }),
    estimateWidth(summary, { size: 12 }),
  );
  const [width, height] = [Math.ceil(contentWidth + 2 * MARGIN), Math.ceil(graph.height + HEADING_HEIGHT + MARGIN)];
  const nodes = [...junctions, ...cards].flatMap((node) => {
    const box = graph.boxes.get(node.id);
    if (box === undefined) return [];
    return 'passed' in node ? drawJunction(node, box, hasTrail) : drawCard(node, box, hasTrail);
  });
  // The arrows that the run took are drawn last, so that they lie on top.
  const routes = graph.routes.toSorted((first, second) => Number(first.arrow.taken) - Number(second.arrow.taken));
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" width="${width}" height="${height}" viewBox="0 0 ${width} ${height}" role="img" font-family="Arial, Helvetica, sans-serif">`,
    `<title>${kind} ${escapeMarkup(name)}</title>`,
    `<defs>${ARROW_HEADS}</defs>`,
    '<rect width="100%" height="100%" fill="#fff"/>',
    `<text x="${MARGIN}" y="36" font-size="18" font-weight="bold" fill="#0f172a">${escapeMarkup(name)}</text>`,
    `<text x="${MARGIN}" y="54" font-size="12" fill="#64748b">${escapeMarkup(summary)}</text>`,
    `<g transform="translate(${Math.round((width - graph.width) / 2 - graph.left)} ${HEADING_HEIGHT})" text-anchor="middle">`,
    ...routes.map((route) => drawRoute(route, hasTrail)),
    ...nodes,
    '</g>',
    '</svg>\n',
  ].join('\n');
}
