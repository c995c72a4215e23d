// Loading a Python project runs none of its code, so a reload would not notice a syntax error without this check.
import { execFile } from 'node:child_process';
import { existsSync } from 'node:fs';
import { promisify } from 'node:util';
import type { PythonProject } from '../../define/python/python-settings.js';
import { EvercrewError } from '../../errors.js';

const SCRIPT = `
import sys
for path in sys.argv[1:]:
    try:
        compile(open(path, "rb").read(), path, "exec")
    except SyntaxError as error:
        sys.exit(f"Syntax error: {error.msg} (at {path}:{error.lineno}:{error.offset})")
`;

/** Checks only the files that were edited, because a project may hold others that it never imports, such as templates. */
export async function checkPythonSyntax({ interpreter }: PythonProject, changedFiles: string[]): Promise<void> {
  const files = changedFiles.filter((path) => path.endsWith('.py') && existsSync(path));
  if (files.length === 0) return;
  await promisify(execFile)(interpreter, ['-I', '-S', '-W', 'ignore', '-c', SCRIPT, ...files]).catch(
    (cause: Error & { stderr?: string }) => {
      throw new EvercrewError('project_load_failed', cause.stderr?.trim() || cause.message, { cause });
    },
  );
}
