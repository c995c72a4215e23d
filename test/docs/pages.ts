import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';

export interface Block {
  language: string;
  /** The page's line number, from 1, of the block's first line of code. */
  line: number;
  code: string;
}

export interface Page {
  path: string;
  blocks: Block[];
  /** The page without its blocks. */
  prose: string;
}

const FENCED = /^( *)(`{3,})(.*)\n([\s\S]*?)^ *\2$/gm;

export function readPage(path: string): Page {
  const text = readFileSync(path, 'utf8');
  const blocks = Array.from(text.matchAll(FENCED), ({ index, 3: info = '', 4: code = '' }) => ({
    language: info.trim().split(' ')[0]!,
    line: text.slice(0, index).split('\n').length + 1,
    code,
  }));
  return { path, blocks, prose: text.replace(FENCED, '') };
}

export const pages: Page[] = [
  'README.md',
  'CONTRIBUTING.md',
  ...readdirSync('docs', { recursive: true, encoding: 'utf8' })
    .filter((name) => name.endsWith('.md'))
    .map((name) => join('docs', name)),
].map(readPage);

export function listBlocks({ blocks }: Page, ...languages: string[]): Block[] {
  return blocks.filter(({ language }) => languages.includes(language));
}
