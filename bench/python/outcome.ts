// What a run did, and how two runs differ.
import { existsSync, readdirSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { sanitizeToolName } from './script.js';

export interface Outcome {
  /** Why the run did not reach its end. */
  error?: string;
  seconds: number;
  toolCalls: string[];
  files: Map<string, string>;
  /** The digests of the model calls that were answered. */
  answered: string[];
}

const IGNORED_FILES =
  /(^|\/)(__pycache__|\.evercrew|\.cache|\.\w+_cache|[^/]+\.lance|[\da-f-]{36})\/|\.(db|sqlite3?|lock)(-wal|-shm|-journal)?$/;

/** Hides what differs between any two runs: times, UUIDs and the addresses of Python objects. */
export function maskVolatile(text: string): string {
  return text
    .replace(/[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}/g, '<uuid>')
    .replace(/20\d\d-?\d\d-?\d\d[T _-]?\d\d[:_-]?\d\d([:_-]?\d\d(\.\d+)?)?/g, '<time>')
    .replace(/0x[\da-f]{8,}/g, '<address>');
}

export function readFiles(folder: string): Map<string, string> {
  const paths = readdirSync(folder, { recursive: true, encoding: 'utf8' }).filter(
    (path) => !IGNORED_FILES.test(path) && statSync(join(folder, path), { throwIfNoEntry: false })?.isFile(),
  );
  return new Map(
    paths.sort().map((path) => [maskVolatile(path), maskVolatile(readFileSync(join(folder, path), 'utf8'))]),
  );
}

/** Reads the log of sitecustomize.py. A call that raises counts once, because CrewAI repeats it up to six times. */
export function readToolCalls(log: string): string[] {
  const calls: string[] = [];
  for (const line of existsSync(log) ? readFileSync(log, 'utf8').split('\n').filter(Boolean) : []) {
    const { name, args, raised } = JSON.parse(line) as { name: string; args: unknown; raised: boolean };
    const call = `${sanitizeToolName(name)}(${JSON.stringify(args)})${raised ? ' raised' : ''}`;
    if (!call.startsWith('code_interpreter(') && !(raised && calls.includes(call))) calls.push(call);
  }
  return calls;
}

export const count = (list: string[], item: string): number => list.filter((each) => each === item).length;

/** The order of tool calls is not compared, because tasks may run at the same time. */
export function findDifferences(crewai: Outcome, evercrew: Outcome): string[] {
  if (evercrew.error) return [`failed: ${evercrew.error}`];
  const calls = [...new Set([...crewai.toolCalls, ...evercrew.toolCalls])].flatMap((call) => {
    const [expected, actual] = [count(crewai.toolCalls, call), count(evercrew.toolCalls, call)];
    return expected === actual ? [] : `tool call ${call}: ${expected} on CrewAI, ${actual} on Evercrew`;
  });
  const files = [...new Set([...crewai.files.keys(), ...evercrew.files.keys()])].flatMap((path) => {
    const [expected, actual] = [crewai.files.get(path), evercrew.files.get(path)];
    if (expected === actual) return [];
    if (expected === undefined) return `file ${path}: only on Evercrew`;
    return `file ${path}: ${actual === undefined ? 'only on CrewAI' : 'the contents differ'}`;
  });
  return [...calls, ...files];
}

/** A program may make the same request twice, so the run without kills says how often each is needed. */
export function findRepeatedCalls({ answered: needed }: Outcome, { answered }: Outcome): string[] {
  const repeated = [...new Set(answered)]
    .filter((digest) => count(answered, digest) > Math.max(1, count(needed, digest)))
    .map((digest) => `model call ${digest} was asked again after its answer`);
  if (answered.length === needed.length) return repeated;
  return [...repeated, `${answered.length} model calls were answered, against ${needed.length} without kills`];
}
