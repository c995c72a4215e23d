// Finds the characters that a reader would not see, or that would reorder what they see.

/** Control, format and ignorable characters, and the blank of Braille. Line feeds and tabs show as what they are. */
const HIDDEN = /(?![\n\t])[\p{Cc}\p{Cf}\p{Cs}\p{Zl}\p{Zp}\p{Default_Ignorable_Code_Point}\u2800]/u;
/** Within an emoji, a variation selector or a joiner is part of the picture. */
const EMOJI = /\p{Extended_Pictographic}\p{Emoji_Modifier}?\uFE0F?(?:\u200D\p{Extended_Pictographic}\uFE0F?)*/u;
const PATTERN = new RegExp(`${EMOJI.source}|((?:${HIDDEN.source})+)`, 'gu');

export interface TextPiece {
  text: string;
  /** The text spells out hidden characters, such as `U+202E`. */
  isHidden?: true;
}

const spell = (character: string): string =>
  `U+${(character.codePointAt(0) ?? 0).toString(16).toUpperCase().padStart(4, '0')}`;

export function splitHidden(text: string): TextPiece[] {
  const pieces: TextPiece[] = [];
  let end = 0;
  for (const { 1: hidden, index } of text.matchAll(PATTERN)) {
    // A carriage return before a line feed is how Windows and email end a line.
    if (hidden === undefined || (hidden === '\r' && text[index + 1] === '\n')) continue;
    pieces.push({ text: text.slice(end, index) }, { text: Array.from(hidden, spell).join(' '), isHidden: true });
    end = index + hidden.length;
  }
  return [...pieces, { text: text.slice(end) }].filter((piece) => piece.text !== '');
}
