import { sanitizeLine } from './diagram-text.js';

const graphemes = new Intl.Segmenter('en', { granularity: 'grapheme' });

/** The viewer's fonts cannot be measured when the SVG is written, so these are generous widths for Arial, in ems. */
function estimateEms(character: string): number {
  if (/^[ijlI.,:;'|! ]/.test(character)) return 0.29;
  if (/^[ftr()[\]/-]/.test(character)) return 0.36;
  if (/^[mwMW@%]/.test(character)) return 0.92;
  if (/^[A-Z&]/.test(character)) return 0.73;
  if (/^[ -~]/.test(character)) return 0.57;
  return /^[\p{Script=Latin}\p{Script=Cyrillic}\p{Script=Greek}×]/u.test(character) ? 0.7 : 1.1;
}

export interface Font {
  size: number;
  bold?: boolean;
}

export function estimateWidth(text: string, { size, bold }: Font): number {
  const ems = Array.from(graphemes.segment(text)).reduce((sum, { segment }) => sum + estimateEms(segment), 0);
  return Math.ceil(ems * size * (bold ? 1.08 : 1));
}

const MAX_CHARACTERS = 40;

/** Truncates a text to the length that a card shows, without splitting a grapheme. */
export function shortenForCard(text: string): string {
  const characters = Array.from(graphemes.segment(sanitizeLine(text).slice(0, 1000)), ({ segment }) => segment);
  return characters.length > MAX_CHARACTERS
    ? `${characters.slice(0, MAX_CHARACTERS - 1).join('')}…`
    : characters.join('');
}
