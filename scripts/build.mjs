// Compiles src/ to dist/, builds the console, and bundles the trace exporter and the workflows. A worker therefore starts
// without a bundler.
import { spawnSync } from 'node:child_process';
import { chmodSync, existsSync, readdirSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { isAbsolute, join, relative } from 'node:path';

// A worker picks one of the two bundles with `selectWorkflowBundle`. They differ only in their failure converter.
const PLAIN_BUNDLE = 'dist/workflow-bundle.js';
const ENCRYPTING_BUNDLE = 'dist/workflow-bundle.encrypting.js';

if (isOutOfDate()) {
  compile();
  await (await import('./build-console.mjs')).buildConsole();
  await (await import('./bundle-otlp.mjs')).bundleOtlpProvider();
  const { bundleWorkflows } = await import('../dist/worker/workflow-bundle.js');
  writeFileSync(ENCRYPTING_BUNDLE, trimSourceMap(await bundleWorkflows({ encrypts: true })));
  writeFileSync(PLAIN_BUNDLE, trimSourceMap(await bundleWorkflows({ encrypts: false })));
}

/** The plain bundle is written last, so an interrupted build counts as out of date. */
function isOutOfDate() {
  if (!existsSync(PLAIN_BUNDLE)) return true;
  const listFolder = (folder) => [
    folder,
    ...readdirSync(folder, { recursive: true }).map((name) => join(folder, name)),
  ];
  const inputs = ['package-lock.json', 'tsconfig.json', ...['src', 'console', 'scripts'].flatMap(listFolder)];
  return inputs.some((path) => statSync(path).mtimeMs > statSync(PLAIN_BUNDLE).mtimeMs);
}

function compile() {
  rmSync('dist', { recursive: true, force: true });
  const { status } = spawnSync('tsc', { shell: true, stdio: ['ignore', 2, 2] });
  if (status !== 0) process.exit(status ?? 1);
  chmodSync('dist/cli/main.js', 0o755);
}

/** Removes this machine's folders from the inline source map, and the copy of the sources that each worker would parse. */
function trimSourceMap(code) {
  const start = code.lastIndexOf('base64,') + 'base64,'.length;
  const map = JSON.parse(Buffer.from(code.slice(start), 'base64').toString());
  const toRelative = (path) => (isAbsolute(path) ? relative('.', path).replaceAll('\\', '/') : path);
  // webpack names a module that it has left out as `ignored|folder|name`.
  const sources = map.sources.map((source) => source.split('|').map(toRelative).join('|'));
  const trimmed = JSON.stringify({ ...map, sources, sourcesContent: undefined });
  return code.slice(0, start) + Buffer.from(trimmed).toString('base64');
}
