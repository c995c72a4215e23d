// Renders a diagram as a standalone SVG: lays it out, and draws its shapes under a heading.
import type { Diagram } from './diagram.js';
import { escapeMarkup } from './diagram-text.js';
import { layOutDiagram } from './lay-out-diagram.js';
import { estimateWidth } from './measure-text.js';
import { ARROW_HEADS, drawCard, drawJunction, drawRoute } from './svg-shapes.js';

const MARGIN = 32;
const HEADING_HEIGHT = 76;

export function renderSvg(diagram: Diagram): string {
  const { kind, name, notes, hasTrail } = diagram;
  const graph = layOutDiagram(diagram);
  const summary = [kind, ...notes].join(' · ');
  const contentWidth = Math.max(
    graph.width,
    estimateWidth(name, { size: 18, bold: true }),
    estimateWidth(summary, { size: 12 }),
  );
  const [width, height] = [Math.ceil(contentWidth + 2 * MARGIN), Math.ceil(graph.height + HEADING_HEIGHT + MARGIN)];
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" width="${width}" height="${height}" viewBox="0 0 ${width} ${height}" role="img" font-family="Arial, Helvetica, sans-serif">`,
    `<title>${kind} ${escapeMarkup(name)}</title>`,
    `<defs>${ARROW_HEADS}</defs>`,
    '<rect width="100%" height="100%" fill="#fff"/>',
    `<text x="${MARGIN}" y="36" font-size="18" font-weight="bold" fill="#0f172a">${escapeMarkup(name)}</text>`,
    `<text x="${MARGIN}" y="54" font-size="12" fill="#64748b">${escapeMarkup(summary)}</text>`,
    `<g transform="translate(${Math.round((width - graph.width) / 2 - graph.left)} ${HEADING_HEIGHT})" text-anchor="middle">`,
    ...graph.routes.map((route) => drawRoute(route, hasTrail)),
    ...graph.junctions.map((junction) => drawJunction(junction, junction.box, hasTrail)),
    ...graph.cards.map((card) => drawCard(card, card.box, hasTrail)),
    '</g>',
    '</svg>\n',
  ].join('\n');
}
