import { existsSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { pages, readPage } from './pages.js';

/** Lists the anchors that GitHub generates for a page's headings. */
function listAnchors(path: string): string[] {
  const slugs = Array.from(readPage(path).prose.matchAll(/^#+ (.*)/gm), ([, heading = '']) =>
    heading
      .toLowerCase()
      .replace(/\]\(.*?\)|[^\p{L}\p{N} _-]/gu, '')
      .replaceAll(' ', '-'),
  );
  return slugs.map((slug, index) => {
    const earlier = slugs.slice(0, index).filter((other) => other === slug).length;
    return earlier === 0 ? slug : `${slug}-${earlier}`;
  });
}

const anchorsByPath = new Map<string, string[]>();

function hasAnchor(path: string, anchor: string): boolean {
  if (!anchorsByPath.has(path)) anchorsByPath.set(path, listAnchors(path));
  return anchorsByPath.get(path)!.includes(anchor);
}

test.for(pages)('the links of $path lead somewhere', ({ path, prose }) => {
  const links = Array.from(prose.replace(/`[^`]*`/g, '').matchAll(/\]\((?![a-z]+:)([^)\s]+)/g), ([, link]) => link!);
  const broken = links.filter((link) => {
    const [file, anchor] = decodeURI(link).split('#');
    const target = file ? join(dirname(path), file) : path;
    return !existsSync(target) || (anchor !== undefined && target.endsWith('.md') && !hasAnchor(target, anchor));
  });
  expect(broken).toEqual([]);
});
