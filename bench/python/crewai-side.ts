import { findEntryArguments } from './project.js';
import { findErrorLine, TYPED_LINE, type Workspace } from './workspace.js';

export async function runOnCrewai(workspace: Workspace, python: string): Promise<void> {
  const { child, ended } = workspace.start('run.log', [python, ...findEntryArguments(workspace.project)]);
  child.stdin?.end(`${TYPED_LINE}\n`.repeat(100));
  const { code, stdout, stderr } = await ended;
  if (code !== 0) throw new Error(findErrorLine(stderr.trim() || stdout));
  // A program may catch its own error and exit with 0, which would leave nothing to compare.
  if (workspace.model.answered.length === 0) throw new Error(`It called no model: ${findErrorLine(stdout + stderr)}`);
}
