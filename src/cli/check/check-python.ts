// What `check --python` adds to the report: the program's tools, and what Python finds in its sources.

import { startBridge } from '../../define/python/bridge-process.js';
import { findPolicy, type PythonProject } from '../../define/python/python-settings.js';
import type { Effect } from '../../protocol/policies.js';
import type { Output } from '../terminal/terminal-output.js';
import { printTable } from '../views/format-values.js';

export interface PythonReport {
  interpreter: string;
  crewai: string;
  entry: string;
  tools: { name: string; effect: Effect; approval: boolean; untrusted: boolean }[];
  /** The kinds of code that a replay runs again. */
  mayRunTwice: string[];
}

const MAY_RUN_TWICE = [
  'code outside tools, flow methods and task callbacks, such as imports, the entry point and kickoff callbacks',
  'a flow method, callback, guardrail or condition that had not finished, or whose changes cannot be restored',
  'a read or idempotent tool that was cut off',
];

export async function checkPython(
  python: PythonProject,
): Promise<{ python: PythonReport; warnings: string[]; errors: string[] }> {
  const { interpreter, crewaiVersion: crewai, entry, knownTools } = python;
  const { warnings, errors } = await startBridge<{ warnings: string[]; errors: string[] }>('check', python).reply;
  const tools = [...new Map(knownTools.map((known) => [known.name, known])).values()].map((known) => {
    const { effect = 'once', approval, untrusted = false } = findPolicy(python, known);
    return { name: known.name, effect, approval: Boolean(approval), untrusted };
  });
  return { python: { interpreter, crewai, entry, tools, mayRunTwice: MAY_RUN_TWICE }, warnings, errors };
}

export function printPythonReport(
  output: Output,
  { interpreter, crewai, entry, tools, mayRunTwice }: PythonReport,
): void {
  output.print(`It runs ${entry} on CrewAI ${crewai}, in ${interpreter}.`);
  const formatFlag = (flag: boolean): string => (flag ? 'yes' : 'no');
  const rows = tools.map(({ name, effect, approval, untrusted }) => [
    name,
    effect,
    formatFlag(approval),
    formatFlag(untrusted),
  ]);
  if (rows.length > 0) printTable(output, ['TOOL', 'EFFECT', 'APPROVAL', 'UNTRUSTED'], rows);
  output.print(
    'After a crash, after a wait or on another worker, the program is replayed. This code may then run twice:',
  );
  for (const kind of mayRunTwice) output.print(`  - ${kind}`);
}
