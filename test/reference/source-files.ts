import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';

/** Reads the TypeScript and Python that the package ships, without comment lines. */
export function readSource(isExcluded: (path: string) => boolean) {
  return ['src', 'python/evercrew_bridge']
    .flatMap((folder) => readdirSync(folder, { recursive: true, encoding: 'utf8' }).map((file) => join(folder, file)))
    .filter((path) => /\.(ts|py)$/.test(path) && !isExcluded(path))
    .map((path) => ({ path, text: readFileSync(path, 'utf8').replace(/^ *(\/\/|\/\*\*|\*|# ).*/gm, '') }));
}

export function findNames(files: { text: string }[], ...patterns: RegExp[]): string[] {
  const matches = files.flatMap(({ text }) => patterns.flatMap((pattern) => [...text.matchAll(pattern)]));
  return [...new Set(matches.map((match) => match[1]!))];
}
