import { fileURLToPath } from 'node:url';
import { build } from 'esbuild';
import { expect, it } from 'vitest';

it('bundles evercrew/http and a scripted model without a worker, store, provider or native module', async () => {
  const { metafile, warnings } = await build({
    stdin: {
      contents:
        "export * from 'evercrew/http'; export * from 'evercrew/testing'; export { connect } from 'evercrew/client';",
      resolveDir: fileURLToPath(new URL('.', import.meta.url)),
    },
    bundle: true,
    platform: 'node',
    write: false,
    metafile: true,
  });
  const inputs = Object.keys(metafile.inputs);
  const forbidden =
    /dist\/(worker|activities|workflows|store)\b|@temporalio\/(worker|core-bridge)\/|node_modules\/(libsql|pg|@ai-sdk)\/|\.node$/;
  expect(warnings).toEqual([]);
  expect(inputs).toContainEqual(expect.stringContaining('dist/http/create-handler.js'));
  expect(inputs.filter((input) => forbidden.test(input))).toEqual([]);
});
