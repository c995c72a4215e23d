import type { Diagram } from './diagram.js';
import { compactTexts, escapeMarkup } from './diagram-text.js';
import { LINE_COLOURS } from './palette.js';
import { renderSvg } from './render-svg.js';

const STYLE = `
body { margin: 0; padding: 24px; background: #f1f5f9; color: #334155; font: 13px Arial, Helvetica, sans-serif }
main { display: flex; flex-wrap: wrap; gap: 24px; align-items: flex-start; justify-content: center }
figure { margin: 0; max-width: 100%; overflow-x: auto; background: #fff; border: 1px solid #cbd5e1; border-radius: 12px }
svg { display: block }
ul { display: flex; flex-wrap: wrap; gap: 8px 24px; justify-content: center; margin: 0 0 20px; padding: 0; list-style: none }
i { display: inline-block; width: 28px; margin-right: 8px; vertical-align: middle }
`;

/** Renders one self-contained page, which has no scripts and fetches nothing. */
export function renderHtml(diagrams: readonly Diagram[]): string {
  const arrows = diagrams.flatMap((diagram) => diagram.arrows);
  const renderLegendItem = (border: string, meaning: string): string =>
    `<li><i style="border-top: ${border}"></i>${meaning}</li>`;
  const plainMeaning = diagrams[0]?.kind === 'crew' ? 'gives its output to' : 'leads to';
  const legend = compactTexts([
    renderLegendItem(`2px solid ${LINE_COLOURS.plain}`, plainMeaning),
    arrows.some(({ line }) => line === 'detour') &&
      renderLegendItem(`2px dashed ${LINE_COLOURS.detour}`, 'when it cannot finish'),
    arrows.some(({ line }) => line === 'order') &&
      renderLegendItem(`2px dotted ${LINE_COLOURS.order}`, 'only runs before'),
    arrows.some(({ taken }) => taken) && renderLegendItem(`3px solid ${LINE_COLOURS.taken}`, 'taken by this run'),
  ]);
  return `<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>${escapeMarkup(diagrams[0]?.name ?? '')}</title>
<style>${STYLE}</style>
</head>
<body>
<ul>${legend.join('')}</ul>
<main>
${diagrams.map((diagram) => `<figure>${renderSvg(diagram)}</figure>`).join('\n')}
</main>
</body>
</html>
`;
}
