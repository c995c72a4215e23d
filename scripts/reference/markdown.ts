// The Markdown that the generated pages share. A page is a list of blocks, which are joined by blank lines.

export const WIDTH = 120;

export const code = (text: string): string => (text.includes('`') ? `\`\` ${text} \`\`` : `\`${text}\``);

export const fence = (language: string, lines: string[]): string => [`\`\`\`${language}`, ...lines, '```'].join('\n');

/** The anchor that GitHub gives to the first heading with this text. */
export const toAnchor = (heading: string): string =>
  heading
    .toLowerCase()
    .replace(/[^\w -]/g, '')
    .replaceAll(' ', '-');

export const linkToHeading = (heading: string): string => `[${heading}](#${toAnchor(heading)})`;

export const listAlternatives = (items: string[]): string =>
  new Intl.ListFormat('en-GB', { type: 'disjunction' }).format(items);

export const toSentence = (text: string): string =>
  text.replace(/^./, (first) => first.toUpperCase()).replace(/\.?$/, '.');

/** Outside code spans, GitHub would read `<name>` as a tag and hide it. */
const escapeTags = (text: string): string => text.replace(/(`+).*?\1|</g, (match) => (match === '<' ? '\\<' : match));

/** Wraps a paragraph. A code span is never broken, and no line begins with a word that would start a list or a quote. */
export function paragraph(text: string, firstPrefix = ''): string {
  const words = escapeTags(text).match(/(?:(`+).*?\1|\S)+(?: (?:[-+*>#]|\d+[.)])(?!\S))*/g) ?? [];
  const lines: string[] = [];
  for (const word of words) {
    const last = lines.at(-1);
    if (last === undefined) lines.push(firstPrefix + word);
    else if (last.length + word.length < WIDTH) lines[lines.length - 1] = `${last} ${word}`;
    else lines.push(' '.repeat(firstPrefix.length) + word);
  }
  return lines.join('\n');
}

export const listItem = (text: string, depth = 0): string => paragraph(text, `${'  '.repeat(depth)}- `);

/** Columns are not padded, so that a change to one row is a change to one line. */
export function table(header: string[], rows: string[][]): string {
  if (rows.length === 0) return '';
  return [header, header.map(() => '---'), ...rows]
    .map((cells) => `| ${cells.map((cell) => escapeTags(cell).replaceAll('|', '\\|')).join(' | ')} |`)
    .join('\n');
}
