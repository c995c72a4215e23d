import { fileURLToPath } from 'node:url';
import { isRecord } from '../../json/json.js';
import { truncate } from '../../text.js';

const MAX_ERRORS = 4;
const MAX_FRAMES = 10;
const MAX_LENGTH = 4000;

const OWN_FOLDER = new URL('../..', import.meta.url);
/** Frames of Evercrew, Temporal and Node, and frames without a file, tell a user nothing about their code. */
const HIDDEN_FRAMES = [
  OWN_FOLDER.href,
  fileURLToPath(OWN_FOLDER),
  '@temporalio',
  '(node:',
  ' node:',
  '<anonymous>)',
  '(index ',
];

/** The stack trace of an error and its causes, or nothing if none of them passed through a user's code. */
export function formatStackTrace(thrown: unknown): string | undefined {
  // An exception from Python brings its own.
  if (isRecord(thrown) && typeof thrown.traceback === 'string') return thrown.traceback.slice(-MAX_LENGTH);
  const errors: Record<string, unknown>[] = [];
  for (
    let error = thrown;
    isRecord(error) && !errors.includes(error) && errors.length < MAX_ERRORS;
    error = error.cause
  )
    errors.push(error);
  const traces = errors.map((error) => ({ title: formatErrorTitle(error), frames: listUserFrames(error) }));
  if (traces.every(({ frames }) => frames.length === 0)) return undefined;
  const text = traces.map(({ title, frames }) => [title, ...frames].join('\n')).join('\nCaused by: ');
  return truncate(text, MAX_LENGTH);
}

function formatErrorTitle({ name, message, code, constructor }: Record<string, unknown>): string {
  const kind = typeof name === 'string' && name !== 'Error' ? name : constructor?.name;
  const text = [message, code].find((value) => typeof value === 'string' && value !== '');
  return truncate([kind, text].filter(Boolean).join(': '), 300);
}

function listUserFrames({ stack, message }: Record<string, unknown>): string[] {
  if (typeof stack !== 'string') return [];
  // A stack begins with the message, which may be long and may quote another stack.
  return (typeof message === 'string' ? stack.replace(message, '') : stack)
    .split('\n')
    .filter((line) => line.startsWith('    at ') && !HIDDEN_FRAMES.some((part) => line.includes(part)))
    .slice(0, MAX_FRAMES)
    .map((line) => truncate(line, 300));
}
