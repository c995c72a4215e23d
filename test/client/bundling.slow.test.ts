// A program that only connects to an address must bundle, and must load no worker, store driver, provider or native
// module. The bundles are built as users build them, and run from a folder that has no node_modules.
import { execFile } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { mkdirSync, mkdtempSync, readFileSync, rmSync, symlinkSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { type BuildOptions, build } from 'esbuild';
import { createEncryptionKey } from 'evercrew/client';
import { type TestEnvironment, testEnvironment } from 'evercrew/testing';
import { afterAll, beforeAll, describe, expect, inject, it } from 'vitest';
import { shop } from './shop.js';

const FORBIDDEN_MODULES = [
  /dist\/(worker|activities|workflows|store|temporal\/embedded|models\/providers|embedded\/local-runtime)\b/,
  /node_modules\/@temporalio\/(worker|core-bridge|workflow|activity|testing)\//,
  /node_modules\/(libsql|@libsql|pg|@ai-sdk|@modelcontextprotocol|@opentelemetry|@swc|webpack)\//,
  /\.node$/,
];
const FORMATS = {
  cjs: { format: 'cjs', outExtension: { '.js': '.cjs' } },
  // Temporal's client is CommonJS, and esbuild gives CommonJS code no `require` in an ES module.
  esm: {
    format: 'esm',
    outExtension: { '.js': '.mjs' },
    banner: { js: "import { createRequire } from 'node:module'; const require = createRequire(import.meta.url);" },
  },
} satisfies Record<string, BuildOptions>;
const ADDRESS_ONLY_OUTPUT = {
  delivery: { confirmed: true },
  outcome: 'shipped',
  tools: ['ship'],
  memories: [],
  failure: 'bad_input',
  forkError: 'bad_fork',
};

const packageFolder = fileURLToPath(new URL('../..', import.meta.url));
const programsFolder = fileURLToPath(new URL('programs', import.meta.url));
const baseFolder = mkdtempSync(join(tmpdir(), 'evercrew-bundling-'));
const encryptionKeys = [createEncryptionKey()];
let environment: TestEnvironment;

beforeAll(async () => {
  // Encryption is on because it is the part of a client that is most likely to need a file of the package.
  environment = await testEnvironment(shop, { address: inject('temporalAddress'), encryptionKeys });
});
afterAll(async () => {
  await environment.close();
  rmSync(baseFolder, { recursive: true });
});

const findForbidden = (modules: string[]) =>
  modules.filter((module) => FORBIDDEN_MODULES.some((pattern) => pattern.test(module)));

/** Builds a program into a new folder. */
async function buildProgram(name: string, options: BuildOptions) {
  const folder = join(baseFolder, randomUUID());
  const { metafile, warnings } = await build({
    entryPoints: [join(programsFolder, `${name}.ts`)],
    outdir: folder,
    absWorkingDir: baseFolder,
    bundle: true,
    platform: 'node',
    metafile: true,
    logLevel: 'silent',
    ...options,
  });
  const [file] = Object.keys(metafile.outputs);
  return { folder, file: join(baseFolder, file), inputs: Object.keys(metafile.inputs), warnings };
}

function installPackage(folder: string) {
  mkdirSync(join(folder, 'node_modules'));
  symlinkSync(packageFolder, join(folder, 'node_modules', 'evercrew'), 'junction');
}

/** Runs a built program, and returns its output with the modules that it loaded. */
async function runProgram({ folder, file }: { folder: string; file: string }, connectOptions: object = {}) {
  const { address, taskQueue } = environment;
  const options = JSON.stringify({ address, taskQueue, encryptionKeys, ...connectOptions });
  const recorder = new URL('programs/record-modules.mjs', import.meta.url).href;
  const modulesFile = join(folder, 'modules.txt');
  const { stdout, stderr } = await promisify(execFile)(process.execPath, ['--import', recorder, file, options], {
    cwd: folder,
    env: { ...process.env, NODE_PATH: '', LOADED_MODULES_FILE: modulesFile },
  });
  return { output: JSON.parse(stdout), stderr, modules: readFileSync(modulesFile, 'utf8').split('\n') };
}

describe.each(['cjs', 'esm'] as const)('a program that is bundled as %s', (format) => {
  it('contains no worker, store, provider or native module, and runs on its own against an address', async () => {
    const program = await buildProgram('address-only', { ...FORMATS[format], minify: true });
    expect(program.warnings).toEqual([]);
    expect(program.inputs).toContainEqual(expect.stringContaining('dist/client/run-handle.js'));
    expect(findForbidden(program.inputs)).toEqual([]);
    expect((await runProgram(program)).output).toEqual(ADDRESS_ONLY_OUTPUT);
  });

  it('reads a named store through a worker without the package, and directly with it', async () => {
    const program = await buildProgram('address-only', FORMATS[format]);
    const alone = await runProgram(program, { store: environment.store });
    expect(alone.output).toEqual(ADDRESS_ONLY_OUTPUT);
    expect(alone.stderr.match(/Reads go through a worker/g)).toHaveLength(1);

    installPackage(program.folder);
    const installed = await runProgram(program, { store: environment.store });
    expect(installed.output).toEqual(ADDRESS_ONLY_OUTPUT);
    expect(installed.stderr).not.toContain('Reads go through a worker');
    expect(installed.modules).toContainEqual(expect.stringContaining('dist/store/drivers/sqlite.js'));
    expect(installed.modules.filter((module) => module.includes('@temporalio/worker'))).toEqual([]);
  });

  it('names the remedy for a project without the package, and runs the project with it', async () => {
    const program = await buildProgram('with-project', FORMATS[format]);
    expect((await runProgram(program)).output).toEqual({
      code: 'package_unavailable',
      message: expect.stringMatching(/Install the package.*TEMPORAL_ADDRESS/),
    });

    installPackage(program.folder);
    expect((await runProgram(program)).output).toEqual({ output: 'hello' });
  });
});

it('loads no worker, store, provider or native module in a program that is not bundled', async () => {
  const program = await buildProgram('address-only', { bundle: false, outExtension: { '.js': '.mjs' } });
  installPackage(program.folder);
  const { output, modules } = await runProgram(program);
  expect(output).toEqual(ADDRESS_ONLY_OUTPUT);
  expect(modules).toContainEqual(expect.stringContaining('dist/client/run-handle.js'));
  expect(modules).toContainEqual(expect.stringContaining('@grpc/grpc-js'));
  expect(findForbidden(modules)).toEqual([]);
});
