// Runs whole CrewAI projects on a scripted model: on plain CrewAI, on Evercrew with `--python`, and on Evercrew with the
// worker killed at every model call. It compares the tool calls that Python executed and the files that were written.
import { mkdtempSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { parseArgs, parseEnv } from 'node:util';
import { startDevServer } from '../../dist/temporal/embedded/dev-server.js';
import { findOrInstallTemporalCli } from '../../dist/temporal/embedded/temporal-cli.js';
import { runOnCrewai } from './crewai-side.js';
import { runOnEvercrew, runWithKills } from './evercrew-side.js';
import { isolateNetwork } from './isolation.js';
import { findDifferences, findRepeatedCalls } from './outcome.js';
import { inspectInterpreter, orderByPin } from './project.js';
import { formatReport, type Row } from './report.js';
import { createEnvironment, observeRun, type Workspace } from './workspace.js';

const USAGE =
  'Usage: --projects DIR --python PATH [--python PATH]... [--only NAME]... [--env NAME=VALUE]... [--say TEXT] [--no-kills] [--keep]';
const RUN_LIMIT_SECONDS = 180;
const KILL_LIMIT_SECONDS = 30;

const { values } = parseArgs({
  options: {
    projects: { type: 'string' },
    python: { type: 'string', multiple: true },
    only: { type: 'string', multiple: true },
    // A setting that projects expect to find in their `.env`. Every run gets it.
    env: { type: 'string', multiple: true },
    // Words that a project's guardrail looks for. The model adds them to every answer that is plain text.
    say: { type: 'string', default: '' },
    'no-kills': { type: 'boolean' },
    // Also keeps the logs of projects that pass.
    keep: { type: 'boolean' },
  },
});
if (!values.projects || !values.python) throw new Error(USAGE);
const settings = parseEnv(values.env?.join('\n') ?? '');
const projects = resolve(values.projects);
const names = readdirSync(projects, { withFileTypes: true })
  .filter((entry) => entry.isDirectory() && (values.only?.includes(entry.name) ?? true))
  .map(({ name }) => name);
if (names.length === 0) throw new Error(`${projects} has no such project. ${USAGE}`);

// Installing the Temporal CLI needs the network, so it comes first.
const binary = await findOrInstallTemporalCli({ onProgress: console.error });
isolateNetwork(fileURLToPath(import.meta.url), { TEMPORAL_CLI_PATH: binary });

const folder = mkdtempSync(join(tmpdir(), 'evercrew-python-'));
const scratch = join(folder, '.scratch');
console.error(`Working in ${folder}`);
const interpreters = values.python.map((path) => inspectInterpreter(path, createEnvironment(scratch)));
const server = values['no-kills'] ? undefined : await startDevServer({ home: scratch, binary, port: 0, ui: false });
const stop = async () => {
  await server?.stop();
  rmSync(scratch, { recursive: true, force: true });
};
for (const signal of ['SIGINT', 'SIGTERM']) process.once(signal, () => void stop().finally(() => process.exit(130)));

async function measure(name: string): Promise<Row | undefined> {
  const source = join(projects, name);
  const observe = (side: string, run: (workspace: Workspace) => Promise<void>, limitSeconds = RUN_LIMIT_SECONDS) => {
    console.error(`${name}: ${side}`);
    return observeRun({ source, keepIn: join(folder, name, side), limitSeconds, settings, addition: values.say }, run);
  };

  const errors: string[] = [];
  let firstFailure: Row | undefined;
  for (const [index, { path, version }] of orderByPin(source, interpreters).entries()) {
    const crewai = await observe(`crewai-${index + 1}-${version}`, (workspace) => runOnCrewai(workspace, path));
    const row: Row = { name, version, crewai, errors };
    if (crewai.error) {
      errors.push(`${version}: ${crewai.error}`);
      firstFailure ??= row;
      continue;
    }

    const flags = ['--python', path];
    const evercrew = await observe('evercrew', (workspace) => runOnEvercrew(workspace, flags));
    row.evercrew = { seconds: evercrew.seconds, differences: findDifferences(crewai, evercrew) };
    if (!server || evercrew.error) return row;

    let kills = 0;
    const killing = { address: server.address, onKill: () => kills++ };
    const limit = RUN_LIMIT_SECONDS + KILL_LIMIT_SECONDS * evercrew.answered.length;
    const killed = await observe('killed', (workspace) => runWithKills(workspace, flags, killing), limit);
    const repeated = killed.error ? [] : findRepeatedCalls(evercrew, killed);
    row.killed = { seconds: killed.seconds, differences: [...findDifferences(crewai, killed), ...repeated], kills };
    return row;
  }
  return firstFailure;
}

try {
  const rows: Row[] = [];
  for (const name of names) {
    const row = await measure(name);
    if (!row) continue;
    rows.push(row);
    writeFileSync(join(folder, 'report.txt'), `${formatReport(rows)}\n`);
    const differs = [row.evercrew, row.killed].some((side) => side?.differences.length);
    if (differs) process.exitCode = 1;
    else if (!row.crewai.error && !values.keep) rmSync(join(folder, name), { recursive: true });
  }
  console.log(`${formatReport(rows)}\nThis report and the logs of failures are in ${folder}`);
} finally {
  await stop();
}
