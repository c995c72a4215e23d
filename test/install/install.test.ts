import { cpSync, existsSync, mkdirSync, mkdtempSync, readdirSync, readFileSync, realpathSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { listInstalledPackages, readJson, runCommand } from './clean-shell.js';

const checkout = resolve('.');
const scratch = realpathSync(mkdtempSync(join(tmpdir(), 'evercrew-install-')));
afterAll(async () => {
  await Promise.allSettled([fromGit]);
  await rm(scratch, { recursive: true, force: true, maxRetries: 5 });
});

function createEmptyFolder(name: string): string {
  mkdirSync(join(scratch, name));
  return join(scratch, name);
}

const runInit = (folder: string, ...args: string[]) => runCommand(folder, 'npx', '--no', 'evercrew', 'init', ...args);

async function expectWorkingProject(folder: string): Promise<void> {
  const started = await runCommand(folder, 'npm', 'start');
  expect(started.stdout).toContain('Write a briefing on tides.');
  expect(started.stderr).toContain('MODEL is not set');
  const tested = await runCommand(folder, 'npm', 'test');
  expect(tested.stdout).toMatch(/pass [12]\n/);
  const checked = await runCommand(folder, 'npm', 'run', 'typecheck');
  // After a change to a template's prompts, make a run of a new project and write it back with "evercrew record".
  const rehearsed = await runCommand(folder, 'npm', 'run', 'rehearse', '--', '--offline');
  expect(rehearsed.stdout).toContain('3 reused, 0 paid');
  const evaluated = await runCommand(folder, 'npm', 'run', 'eval');
  expect(evaluated.stdout).toContain('Passed: 3 cases');
  expect([started, tested, checked, rehearsed, evaluated].flatMap(({ warnings }) => warnings)).toEqual([]);
}

function expectOneCopyOfEach(folder: string): void {
  const paths = listInstalledPackages(folder).map(([path]) => path);
  for (const name of ['zod', '@temporalio/common']) {
    expect(paths.filter((path) => path.endsWith(`node_modules/${name}`))).toEqual([`node_modules/${name}`]);
  }
}

/** Installs from a temporary git repository that holds the checkout's current files, committed or not. */
async function installFromGit() {
  const repository = createEmptyFolder('repository');
  const { stdout } = await runCommand(checkout, 'git', 'ls-files', '-z', '--cached', '--others', '--exclude-standard');
  for (const path of stdout.split('\0')) if (existsSync(path)) cpSync(path, join(repository, path));
  await runCommand(repository, 'git', 'init');
  await runCommand(repository, 'git', 'add', '.');
  const settings = ['user.name=test', 'user.email=test@example.com', 'commit.gpgsign=false'];
  await runCommand(repository, 'git', ...settings.flatMap((setting) => ['-c', setting]), 'commit', '-m', 'Test');
  const url = `git+${pathToFileURL(repository).href}`;

  const folder = createEmptyFolder('git');
  const first = await runCommand(folder, 'npm', 'install', url);
  return { folder, url, first };
}

// The install from git takes longest, so it runs concurrently with the other tests.
const fromGit = installFromGit();
fromGit.catch(() => {});

describe('installed from a tarball', () => {
  const folder = createEmptyFolder('tarball');
  const installed = join(folder, 'node_modules/evercrew');
  const tarball = `evercrew-${readJson(checkout, 'package.json').version}.tgz`;
  let warnings: string[];

  beforeAll(async () => {
    await runCommand(checkout, 'npm', 'pack', '--pack-destination', scratch);
    const install = await runCommand(folder, 'npm', 'install', '--ignore-scripts', `../${tarball}`);
    warnings = [...install.warnings, ...(await runInit(folder)).warnings];
  });

  it('gives no warning, builds nothing, and has one zod and one Temporal', () => {
    expect(warnings).toEqual([]);
    const { allowScripts, dependencies } = readJson(folder, 'package.json');
    expect(dependencies.evercrew).toBe(`file:../${tarball}`);
    for (const [path, { hasInstallScript }] of listInstalledPackages(folder)) {
      if (hasInstallScript) expect(allowScripts).toHaveProperty([path.replace(/.*node_modules\//, '')], false);
    }
    expectOneCopyOfEach(folder);
  });

  it('holds the package, and nothing of the machine that packed it', () => {
    const top = readdirSync(installed).filter((name) => name !== 'node_modules');
    expect(top.sort()).toEqual([
      'LICENSE',
      'README.md',
      'dist',
      'docs',
      'package.json',
      'python',
      'schemas',
      'scripts',
      'templates',
    ]);
    const { exports, bin } = readJson(installed, 'package.json');
    const entries = JSON.stringify([exports, bin]).match(/dist\/[^"]+/g) ?? [];
    expect(entries.filter((path) => !existsSync(join(installed, path)))).toEqual([]);

    const inlineMap = /sourceMappingURL=data:[^,]*base64,(.*)/;
    const mentions = new RegExp(`(?<![\\w.])${checkout.replace(/\W/g, '\\$&')}/`);
    for (const entry of readdirSync(installed, { recursive: true, withFileTypes: true })) {
      const path = join(entry.parentPath, entry.name);
      if (!entry.isFile() || path.startsWith(join(installed, 'node_modules'))) continue;
      const text = readFileSync(path, 'utf8');
      const map = Buffer.from(inlineMap.exec(text)?.[1] ?? '', 'base64').toString();
      expect(mentions.test(text + map), `${path} names ${checkout}`).toBe(false);
    }
  });

  it('has a workflow bundle that was built for the installed SDK', () => {
    const bundle = readFileSync(join(installed, 'dist/workflow-bundle.js'), 'utf8');
    const { version } = readJson(folder, 'node_modules/@temporalio/worker/package.json');
    expect(/"sdkVersion":"(.*?)"/.exec(bundle)?.[1]).toBe(version);
  });

  it('makes a crew in TypeScript that runs, passes its test and type-checks', () => expectWorkingProject(folder));

  it.each([
    ['crew', 'yaml'],
    ['flow', 'typescript'],
    ['flow', 'yaml'],
  ])('makes a %s in %s that does too', async (kind, language) => {
    // The project is created inside the first one, so that it can use that project's packages.
    const name = `more/${kind} in ${language}`;
    await runInit(folder, name, '--kind', kind, '--language', language, '--no-install');
    expect(readJson(folder, name, 'package.json').dependencies.evercrew).toBe(`file:../../../${tarball}`);
    await expectWorkingProject(join(folder, name));
  });
});

describe('installed from elsewhere', () => {
  it('builds itself from a git URL, and a new project depends on that URL', async () => {
    const { folder, url, first } = await fromGit;
    // Until a project has said which install scripts it allows, npm lists them.
    expect(first.warnings.filter((line) => !/(install|allow)-scripts/.test(line))).toEqual([]);
    expect((await runInit(folder, '--kind', 'flow', '--language', 'yaml')).warnings).toEqual([]);
    expectOneCopyOfEach(folder);
    await expectWorkingProject(folder);

    await runInit(folder, 'other', '--no-install');
    expect(readJson(folder, 'other/package.json').dependencies.evercrew).toBe(url);
  });

  it('links a project that the checkout makes to the checkout', async () => {
    const { warnings } = await runCommand(
      scratch,
      process.execPath,
      join(checkout, 'dist/cli/main.js'),
      'init',
      'linked',
    );
    expect(warnings).toEqual([]);
    expect(realpathSync(join(scratch, 'linked/node_modules/evercrew'))).toBe(realpathSync(checkout));
    await expectWorkingProject(join(scratch, 'linked'));
  });
});
