// Runs the trials that the command line asks for, and prints their reports. See README.md.
import { findOrInstallTemporalCli } from '../../dist/temporal/embedded/temporal-cli.js';
import { findPostgres } from '../../test/support/postgres.js';
import { isInHub, rerunInHub } from './network.js';
import { type ChaosOptions, parseTrials } from './options.js';
import { formatReport, type Report, sumReports } from './report.js';
import { runTrial } from './trial.js';

let trials: ChaosOptions[];
try {
  trials = parseTrials(process.argv.slice(2));
} catch (error) {
  console.error((error as Error).message);
  process.exit(2);
}
// A developer's own settings must never point the suite at their server or state.
for (const name of Object.keys(process.env)) {
  if (/^(TEMPORAL_(?!CLI_PATH)|PG[A-Z]|EVERCREW_(HOME|STORE)$)/.test(name)) delete process.env[name];
}

if (trials[0]?.network && !isInHub) {
  // Nothing can be downloaded from inside the namespaces.
  await Promise.all([findOrInstallTemporalCli({ onProgress: console.error }), findPostgres()]);
  process.exit(await rerunInHub());
}

const reports: Report[] = [];
for (const options of trials) {
  const report = await runTrial(options);
  reports.push(report);
  console.log(formatReport(report));
  for (const problem of report.problems.slice(0, 30)) console.error(problem);
  console.log();
}
if (reports.length > 1) console.log(`${formatReport(sumReports(reports))}\n`);
const failed = reports.filter(({ problems }) => problems.length > 0);
console.log(failed.length > 0 ? `FAILED: ${failed.map(({ title }) => title).join('; ')}` : 'PASSED');
process.exit(failed.length > 0 ? 1 : 0);
