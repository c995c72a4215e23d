import { joinTaint, type Stored, taintOf } from '../plan/stored.js';
import type { Bench } from './bench.js';

/** The untrusted sources behind the named fields of an input: those it arrived with, and those declared for it. */
export function inputTaint(
  { untrusted = false }: { untrusted?: boolean | readonly string[] },
  input: Stored | undefined,
  names: readonly string[],
): string[] {
  const declared = names.filter((name) => untrusted === true || (untrusted !== false && untrusted.includes(name)));
  return joinTaint(
    names.length > 0 ? taintOf(input) : [],
    declared.map((name) => `input ${name}`.trim()),
  );
}

/** The untrusted sources behind fields of `run.input`, which is the root's input however deep the reader is. */
export function runInputTaint({ project, call }: Bench, names: readonly string[]): string[] {
  const [root = ''] = call.source.split(/[/[]/);
  return inputTaint(project.catalogue.get(root)?.definition ?? {}, undefined, names);
}
