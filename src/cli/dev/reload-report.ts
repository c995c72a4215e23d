// Tells the person about reloads. All of it goes to stderr, so stdout keeps its one JSON value under `--json`. With
// `--log`, stderr holds only JSON lines.
import { relative } from 'node:path';
import type { ErrorCode } from '../../errors.js';
import { isLogging, log } from '../../telemetry/log.js';
import { isExpectedError } from '../process-failure.js';
import type { Session } from '../session.js';
import type { ErrorFields } from './messages.js';

const MAX_NAMED_FILES = 3;

export interface Reload {
  changedFiles: string[];
  durationMs: number;
  /** The names of what can be run, if they have changed. */
  names?: string[];
  /** The API's token, if the edit has removed the project's authenticator. */
  token?: string;
}

export function reportReload({ output, location }: Session, { changedFiles, durationMs, names, token }: Reload): void {
  const files = changedFiles.map((path) => relative(location.folder, path));
  if (isLogging()) return log('info', 'project.reloaded', { files, durationMs: Math.round(durationMs), names });
  const others = files.length > MAX_NAMED_FILES ? ` and ${files.length - MAX_NAMED_FILES} more` : '';
  const cause = `${files.slice(0, MAX_NAMED_FILES).join(', ')}${others}`;
  output.printNote({ green: 'Reloaded' }, ` in ${(durationMs / 1000).toFixed(1)} s: ${cause}`);
  if (names) output.printNote({ dim: 'Runs    ' }, names.join(', '));
  if (token) output.printNote({ dim: 'Token   ' }, token);
}

export function reportSlowLoad({ output }: Session): void {
  if (isLogging()) log('warn', 'project.reload_slow');
  else output.printNote({ dim: 'The project is still loading. The last good version serves meanwhile.' });
}

export function reportFailedReload({ output, location }: Session, error: unknown): void {
  const { code, reason } = describeError(error);
  if (isLogging()) return log('error', 'project.reload_failed', { code, reason });
  output.printNote({ red: 'error: ' }, reason);
  const pythonLimit = location.python === undefined ? '' : ', but Python reads its files anew for each run';
  output.printNote({ yellow: 'Not reloaded.' }, ` The last good version still serves${pythonLimit}.`);
}

/** A version that has been replaced can still fail while its last calls run. */
export function reportFailedDrain({ output }: Session, error: unknown): void {
  const { code, reason } = describeError(error);
  if (isLogging()) log('warn', 'project.drain_failed', { code, reason });
  else output.printWarning(`The version from before a reload did not end well. ${reason}`);
}

function describeError(error: unknown): { code?: string; reason: string } {
  const { code, message = String(error), stack = message } = Object(error) as ErrorFields;
  return isExpectedError(error)
    ? { code, reason: message.trim() }
    : { code: 'internal' satisfies ErrorCode, reason: stack };
}
