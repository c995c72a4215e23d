import { type Arrow, type Card, type CardKind, type Diagram, formatBadge } from './diagram.js';
import { compactTexts, sanitizeLine } from './diagram-text.js';
import { KIND_COLOURS, LINE_COLOURS, PROGRESS_COLOURS } from './palette.js';

/** The Mermaid syntax for the node shape of each kind of card. */
const BRACKETS: Partial<Record<CardKind, [string, string]>> = {
  router: ['{{', '}}'],
  crew: ['[[', ']]'],
  flow: ['[[', ']]'],
  action: ['[', ']'],
  humanFeedback: ['[/', '/]'],
  receive: ['>', ']'],
  end: ['([', '])'],
  failure: ['([', '])'],
};

export function renderMermaid({ cards, junctions, arrows }: Diagram): string {
  const taken = arrows.flatMap((arrow, index) => (arrow.taken ? [index] : []));
  const lines = [
    ...junctions.map(({ id, kind }) => `${id}(("${kind}"))`),
    ...cards.map(renderCard),
    ...arrows.map(renderArrow),
    ...[...new Set(cards.map(({ kind }) => kind))].map((kind) => {
      const { fill, ink } = KIND_COLOURS[kind];
      return `classDef ${kind}Card fill:${fill},stroke:${ink},color:#0f172a`;
    }),
    ...cards.flatMap(({ id, badge }) =>
      badge ? [`style ${id} stroke:${PROGRESS_COLOURS[badge.progress]},stroke-width:3px`] : [],
    ),
    ...(taken.length > 0 ? [`linkStyle ${taken.join(',')} stroke:${LINE_COLOURS.taken},stroke-width:3px`] : []),
  ];
  return `flowchart TD\n${lines.map((line) => `  ${line}\n`).join('')}`;
}

function renderCard({ id, kind, caption, name, notes, badge }: Card): string {
  const [open, close] = BRACKETS[kind] ?? ['(', ')'];
  const rest = compactTexts([caption, ...notes, badge && formatBadge(badge)]).map(escapeMermaid);
  return `${id}${open}"${[`<b>${escapeMermaid(name)}</b>`, ...rest].join('<br>')}"${close}:::${kind}Card`;
}

function renderArrow({ from, to, line, label, cause }: Arrow): string {
  const text = compactTexts([label, cause]).map(escapeMermaid).join('<br>');
  return `${from} ${line === 'plain' ? '-->' : '-.->'}${text && `|"${text}"|`} ${to}`;
}

/** Mermaid parses HTML, Markdown, maths and icons even inside quotes, so all but plain words become entity codes. */
function escapeMermaid(text: string): string {
  const toEntityCode = (character: string): string => `#${character.codePointAt(0)};`;
  return (
    sanitizeLine(text)
      .replace(/(?<=[\p{L}\p{N}])([_.-](?=[\p{L}\p{N}])|: (?!$))|[^\p{L}\p{M}\p{N} ,()→]/gu, (match, harmless) =>
        harmless ? match : toEntityCode(match),
      )
      // Mermaid parses any line that contains "direction LR" as a direction statement.
      .replace(/(?<=direction) /g, toEntityCode)
  );
}
