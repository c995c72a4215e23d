// There is no Docker engine in the suite, so this checks that what the files name exists and agrees.
import { existsSync, readFileSync } from 'node:fs';
import { expect, it } from 'vitest';
import { parse } from 'yaml';
import { parseCommandLine } from '../../dist/cli/parse-command-line.js';
import { toMs } from '../../dist/define/options/duration.js';
import { DEFAULT_TIMEOUT_MS } from '../../dist/protocol/policies.js';
import { parseStoreLocation } from '../../dist/store/store-location.js';
import { formatRegisterCommand } from '../../dist/temporal/attribute-check.js';

const resolveInRoot = (path: string) => new URL(`../../${path}`, import.meta.url);
const read = (path: string) => readFileSync(resolveInRoot(path), 'utf8');
const dockerfile = read('Dockerfile').replaceAll('\\\n', '');
const listInstructions = (name: string) =>
  [...dockerfile.matchAll(RegExp(`^${name} (.*)`, 'gm'))].map(([, rest]) => rest!);

it('copies only what exists and is let into the build', () => {
  const sources = listInstructions('COPY').flatMap((line) =>
    line.includes('--from') ? [] : line.split(' ').slice(0, -1),
  );
  const allowed = read('.dockerignore').match(/(?<=^!).*/gm);
  expect(sources.toSorted()).toEqual(allowed?.toSorted());
  expect(sources.filter((path) => !existsSync(resolveInRoot(path)))).toEqual([]);
});

it('starts a worker directly, not as root, and checks the health port that it opens', async () => {
  const [entry, words] = ['ENTRYPOINT', 'CMD'].map((name) => JSON.parse(listInstructions(name)[0]!));
  expect(entry).toEqual(['node', `/opt/evercrew/${JSON.parse(read('package.json')).bin.evercrew}`]);
  const { command, options } = await parseCommandLine(words);
  expect(command.usage).toBe('worker');
  expect(listInstructions('HEALTHCHECK')[0]).toContain(
    `:${(options as { health: string }).health.split(':')[1]}/readyz`,
  );
  expect(listInstructions('USER')).toEqual(['1000:1000']);
});

it('gives composed workers their server, their store, the search attributes and time to drain', () => {
  const { worker, namespace, store } = parse(read('docker-compose.yml')).services;
  expect(parseStoreLocation(worker.environment.EVERCREW_STORE).redacted).toBe(
    `postgres://store:5432/${store.environment.POSTGRES_USER}`,
  );
  expect(worker.environment.TEMPORAL_ADDRESS).toBe(namespace.environment.TEMPORAL_ADDRESS);
  expect(toMs(worker.stop_grace_period)).toBeGreaterThan(DEFAULT_TIMEOUT_MS);
  expect(worker.ports).toBeUndefined();
  for (const text of [namespace.command[0], read('docs/guides/go-to-production.md').replace(/\s*\\\n\s*/g, ' ')])
    expect(text).toContain(formatRegisterCommand('default'));
});
