// Compares the package's public surface with the checked-in report. `--write` rewrites the report.
import { spawnSync } from 'node:child_process';
import { readFileSync, writeFileSync } from 'node:fs';
import { listCommandLineSurface } from './exports/command-line.js';
import { readDeclarations } from './exports/declarations.js';
import { findUndocumented, listDefaults } from './exports/documentation.js';
import { listEnvironmentVariables, listTemporalSurface } from './exports/names.js';

const REPORT = 'scripts/exports/report.md';

const { entryPoints, bundle, shapes } = await readDeclarations();
const sections: Record<string, string[]> = {
  'Entry points': entryPoints.flatMap(({ name, values, types }) => [
    name,
    ...[...values, ...types.map((type) => `type ${type}`)].sort().map((line) => `  ${line}`),
  ]),
  'Command line': listCommandLineSurface(),
  Temporal: listTemporalSurface(),
  'Environment variables': listEnvironmentVariables(),
  Defaults: listDefaults(bundle),
  Shapes: [shapes],
};
const report = [
  '# What Evercrew promises\n\n`npm run exports -- --write` writes this file. Add to it freely; never take away.\n',
  ...Object.entries(sections).map(([title, lines]) => `## ${title}\n\n\`\`\`\n${lines.join('\n').trim()}\n\`\`\`\n`),
].join('\n');

if (process.argv.includes('--write')) {
  writeFileSync(REPORT, report);
} else if (report !== readFileSync(REPORT, 'utf8')) {
  spawnSync('git', ['--no-pager', 'diff', '--no-index', REPORT, '-'], { input: report, stdio: ['pipe', 2, 2] });
  console.error(`The public surface differs from ${REPORT}. If that is meant, run: npm run exports -- --write`);
  process.exitCode = 1;
}

for (const problem of findUndocumented(bundle)) {
  console.error(problem);
  process.exitCode = 1;
}
