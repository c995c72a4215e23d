// Measures and draws the SVG shapes of a diagram: cards, junctions and arrows. All user text is escaped here.
import { type Arrow, type Card, formatBadge, type Junction, type RunBadge } from './diagram.js';
import { compactTexts, escapeMarkup } from './diagram-text.js';
import { estimateWidth, type Font, shortenForCard } from './measure-text.js';
import { KIND_COLOURS, LINE_COLOURS, PROGRESS_COLOURS } from './palette.js';
import type { Box, Size } from './place-nodes.js';
import type { ArrowRoute } from './route-arrows.js';

const CAPTION: Font = { size: 9.5, bold: true };
const NAME: Font = { size: 14, bold: true };
const NOTE: Font = { size: 11 };
const LABEL: Font = { size: 12, bold: true };
const CAUSE: Font = { size: 10 };
const BADGE: Font = { size: 10, bold: true };
const NOTE_HEIGHT = 15;
const DASHES = { plain: 'none', detour: '6 4', order: '2 4' };
const DIMMED = ' opacity="0.6"';

function drawText(content: string, x: number, y: number, { size, bold }: Font, fill: string): string {
  const weight = bold ? ' font-weight="bold"' : '';
  return `<text x="${x}" y="${y}" font-size="${size}"${weight} fill="${fill}">${escapeMarkup(shortenForCard(content))}</text>`;
}

function drawRectangle({ x, y, width, height }: Box, radius: number, paint: string): string {
  return `<rect x="${x - width / 2}" y="${y - height / 2}" width="${width}" height="${height}" rx="${radius}" ${paint}/>`;
}

export function measureCard({ kind, caption, name, notes, badge }: Card): Size {
  const widths = [
    estimateWidth(caption.toUpperCase(), CAPTION),
    estimateWidth(shortenForCard(name), NAME),
    badge ? estimateWidth(formatBadge(badge), BADGE) + 8 : 0,
  ];
  const widest = Math.max(76, ...widths, ...notes.map((note) => estimateWidth(shortenForCard(note), NOTE)));
  return { width: widest + (kind === 'router' ? 52 : 32), height: 48 + notes.length * NOTE_HEIGHT + (badge ? 18 : 0) };
}

function drawOutline({ kind }: Card, box: Box, paint: string): string {
  if (kind !== 'router') return drawRectangle(box, kind === 'end' || kind === 'failure' ? 24 : 8, paint);
  const { x, y, width, height } = box;
  return `<path d="M${x - width / 2} ${y}l14 ${-height / 2}h${width - 28}l14 ${height / 2}l-14 ${height / 2}h${28 - width}z" ${paint}/>`;
}

export function drawCard(card: Card, box: Box, hasTrail: boolean): string {
  const { caption, name, notes, badge } = card;
  const { ink, fill } = KIND_COLOURS[card.kind];
  const stroke = `stroke="${badge ? PROGRESS_COLOURS[badge.progress] : ink}" stroke-width="${badge ? 2.2 : 1.2}"`;
  const paint = `fill="${fill}" ${stroke}${card.optional ? ' stroke-dasharray="5 3"' : ''}`;
  const top = box.y - box.height / 2;
  const stackOffsets = card.stacked ? [8, 4] : [];
  return [
    `<g${hasTrail && !badge ? DIMMED : ''}>`,
    `<title>${escapeMarkup(compactTexts([`${caption} ${name}`, ...notes, badge && formatBadge(badge)]).join('; '))}</title>`,
    ...stackOffsets.map((shift) =>
      drawOutline(card, { ...box, x: box.x + shift, y: box.y + shift }, `fill="${fill}" stroke="${ink}"`),
    ),
    drawOutline(card, box, paint),
    drawText(caption.toUpperCase(), box.x, top + 18, CAPTION, ink),
    drawText(name, box.x, top + 35, NAME, '#0f172a'),
    ...notes.map((note, index) => drawText(note, box.x, top + 52 + index * NOTE_HEIGHT, NOTE, '#475569')),
    badge ? drawBadge(badge, box.x, top + box.height - 15) : '',
    '</g>',
  ].join('');
}

function drawBadge(badge: RunBadge, x: number, y: number): string {
  const width = estimateWidth(formatBadge(badge), BADGE) + 14;
  const pill = drawRectangle({ x, y, width, height: 16 }, 8, `fill="${PROGRESS_COLOURS[badge.progress]}"`);
  return pill + drawText(formatBadge(badge), x, y + 3.5, BADGE, '#fff');
}

export function measureJunction({ kind }: Junction): Size {
  return kind === 'kickoff' ? { width: 64, height: 22 } : { width: 72, height: 24 };
}

export function drawJunction({ kind, passed }: Junction, box: Box, hasTrail: boolean): string {
  const ink = passed ? LINE_COLOURS.taken : '#334155';
  const [fill, textColour] = kind === 'or' ? ['#fff', ink] : [ink, '#fff'];
  const shape = drawRectangle(box, kind === 'kickoff' ? 11 : 4, `fill="${fill}" stroke="${ink}" stroke-width="1.2"`);
  return `<g${hasTrail && !passed ? DIMMED : ''}>${shape}${drawText(kind.toUpperCase(), box.x, box.y + 3.5, CAPTION, textColour)}</g>`;
}

export function measureLabel({ label, cause }: Arrow): Size {
  if (label === undefined) return { width: 0, height: 0 };
  const width = Math.max(
    estimateWidth(shortenForCard(label), LABEL),
    estimateWidth(shortenForCard(cause ?? ''), CAUSE),
  );
  return { width: width + 10, height: cause ? 32 : 20 };
}

export const ARROW_HEADS = Object.entries(LINE_COLOURS)
  .map(
    ([name, colour]) =>
      `<marker id="head-${name}" viewBox="0 0 10 10" refX="9" refY="5" markerWidth="9" markerHeight="9" markerUnits="userSpaceOnUse" orient="auto"><path d="M0 0L10 5L0 10z" fill="${colour}"/></marker>`,
  )
  .join('');

export function drawRoute({ arrow, path, label: box }: ArrowRoute, hasTrail: boolean): string {
  const tone = arrow.taken ? 'taken' : arrow.line;
  const ink = tone === 'plain' ? '#334155' : LINE_COLOURS[tone];
  const top = box.y - box.height / 2;
  return [
    `<g${hasTrail && !arrow.taken ? DIMMED : ''}>`,
    `<path d="${path}" fill="none" stroke="${LINE_COLOURS[tone]}" stroke-width="${arrow.taken ? 2.2 : 1.4}" stroke-dasharray="${DASHES[arrow.line]}" marker-end="url(#head-${tone})"/>`,
    arrow.label ? drawRectangle(box, 4, 'fill="#fff"') + drawText(arrow.label, box.x, top + 14, LABEL, ink) : '',
    arrow.cause ? drawText(arrow.cause, box.x, top + 27, CAUSE, ink) : '',
    '</g>',
  ].join('');
}
