import { readdirSync, readFileSync } from 'node:fs';
import { dirname, join, sep } from 'node:path';
import { fileURLToPath } from 'node:url';
import { expect, it } from 'vitest';

/** A top-level folder or file of `src` may import only from the rows below its own. */
const LAYERS = [
  ['cli'],
  ['testing', 'client.ts', 'http.ts', 'index.ts'],
  ['embedded', 'http'],
  ['client', 'worker.ts'],
  ['worker'],
  ['activities'],
  ['plot', 'store', 'tools'],
  ['define', 'telemetry', 'temporal'],
  ['models', 'security', 'workflows'],
  ['io', 'protocol'],
  ['json'],
  ['errors.ts', 'text.ts'],
  ['error-codes'],
];

const source = fileURLToPath(new URL('../src', import.meta.url));
const getPart = (path: string) => path.split(sep)[0]!;
const getRow = (path: string) => LAYERS.findIndex((row) => row.includes(getPart(path)));

const files = readdirSync(source, { recursive: true, encoding: 'utf8' }).filter((file) => /\.c?ts$/.test(file));
const listImports = (file: string) =>
  [...readFileSync(join(source, file), 'utf8').matchAll(/(?:from |import\()'(\.[^']+)js'/g)].map(([, path]) =>
    ['ts', 'd.ts'].map((extension) => join(dirname(file), path + extension)).find((target) => files.includes(target)),
  );

it('keeps the imports flowing one way', () => {
  expect(files.filter((file) => getRow(file) < 0)).toEqual([]);
  const upward = files.flatMap((file) =>
    listImports(file)
      .filter((target) => getPart(target) !== getPart(file) && getRow(target) <= getRow(file))
      .map((target) => `${file} imports ${target}`),
  );
  expect(upward).toEqual([]);
});

// The linter's rule against cycles does not follow dynamic imports.
it('has no import cycle, dynamic and type-only imports included', () => {
  const visited = new Set<string>();
  const visit = (file: string, path: string[]) => {
    if (path.includes(file)) expect.fail([...path.slice(path.indexOf(file)), file].join(' imports '));
    if (visited.has(file)) return;
    visited.add(file);
    for (const target of listImports(file)) visit(target, [...path, file]);
  };
  for (const file of files) visit(file, []);
  expect(visited.size).toBe(files.length);
});
