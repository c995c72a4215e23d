// Compiles src/ to dist/ and bundles the workflows, so that a worker starts without a bundler.
import { spawnSync } from 'node:child_process';
import { chmodSync, existsSync, readdirSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';

const bundle = 'dist/workflow-bundle.js';
const sources = ['package-lock.json', 'tsconfig.json', 'scripts/build.mjs', 'src'];
sources.push(...readdirSync('src', { recursive: true }).map((name) => join('src', name)));

if (!existsSync(bundle) || sources.some((path) => statSync(path).mtimeMs > statSync(bundle).mtimeMs)) {
  rmSync('dist', { recursive: true, force: true });
  const { status } = spawnSync('tsc', { shell: true, stdio: ['ignore', 2, 2] });
  if (status !== 0) process.exit(status ?? 1);
  if (existsSync('dist/cli/main.js')) chmodSync('dist/cli/main.js', 0o755);

  if (existsSync('dist/workflows/index.js')) {
    const { bundleWorkflowCode, DefaultLogger } = await import('@temporalio/worker');
    const workflowsPath = resolve('dist/workflows/index.js');
    const failureConverterPath = resolve('dist/secrets/workflow-failures.js');
    const { code } = await bundleWorkflowCode({
      workflowsPath,
      payloadConverterPath: resolve('dist/workflows/converter.js'),
      failureConverterPath,
      logger: new DefaultLogger('WARN'),
    });
    writeFileSync(bundle, code);
  }
}
