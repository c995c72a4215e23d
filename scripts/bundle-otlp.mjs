// OpenTelemetry's SDK and exporter take 25 MB as packages, and Evercrew uses a small part of them in one module. The build
// replaces that module with a bundle, so they are not dependencies. `@opentelemetry/api` stays one, as users share it.
import { writeFileSync } from 'node:fs';
import { build } from 'vite';

const MODULE = 'dist/telemetry/otlp-provider.js';

export async function bundleOtlpProvider() {
  const { output } = await build({
    configFile: false,
    envDir: false,
    logLevel: 'error',
    // The packages' ES modules let the bundler drop what is unused.
    ssr: {
      noExternal: true,
      external: ['@opentelemetry/api'],
      resolve: { conditions: ['esnext', 'module', 'node'], mainFields: ['esnext', 'module', 'main'] },
    },
    build: {
      ssr: MODULE,
      write: false,
      license: true,
      rolldownOptions: {
        // Evercrew's own modules have state, such as the log's level, so the bundle must not hold copies of them.
        external: (id, importer) => id.startsWith('.') && importer?.endsWith(MODULE),
        makeAbsoluteExternalsRelative: false,
        output: { codeSplitting: false },
      },
    },
  });
  writeFileSync(MODULE, output[0].code);
  writeFileSync('dist/telemetry/licenses.md', output.find(({ fileName }) => fileName.endsWith('.md')).source);
}
