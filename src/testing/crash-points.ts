// The tool calls at which a test has asked for its worker to crash.

import { z } from 'zod';
import { DefinitionError } from '../define/definition-error.js';
import { checkOptions, is } from '../define/options/check-options.js';
import { runToEnd } from '../define/run-generator.js';
import { EvercrewError } from '../errors.js';
import type { ProjectTools } from './project-tools.js';

/** The options of `crashWorkerAt()`. */
export interface CrashOptions {
  /**
   * With `before`, the call's receipt has been claimed and its function is not called. With `after`, the function has
   * ended and its result is not recorded. Default: `after`.
   */
  when?: 'before' | 'after';
  /** Which call of the tool crashes, counted from now. Default: 1. */
  call?: number;
}

interface CrashPoint extends Required<CrashOptions> {
  name: string;
  callsSeen: number;
  resolve(restarted: Promise<void>): void;
  reject(error: Error): void;
}

const SUBJECT = 'crashWorkerAt';

export class CrashPoints {
  readonly #points = new Set<CrashPoint>();

  constructor(private readonly projectTools: ProjectTools) {}

  add(name: string, options: CrashOptions = {}): Promise<void> {
    checkOptions(SUBJECT, { name }, { name: is.text }, {});
    checkOptions(SUBJECT, options, {}, { when: z.enum(['before', 'after']), call: is.count });
    this.#checkName(name);
    const { when = 'after', call = 1 } = options;
    const crashed = new Promise<void>((resolve, reject) => {
      this.#points.add({ name, when, call, callsSeen: 0, resolve, reject });
    });
    // A test need not await the crash.
    crashed.catch(() => {});
    return crashed;
  }

  /** Makes the call, unless a crash comes first. `crash` returns at once with the promise of a new worker. */
  intercept(name: string, call: () => unknown, crash: () => Promise<void>): unknown {
    const reached = [...this.#points].filter((point) => point.name === name && ++point.callsSeen >= point.call);
    const [point] = reached;
    if (!point) return call();
    this.#points.delete(point);
    const crashHere = (): Promise<never> => {
      point.resolve(crash());
      return new Promise(() => {});
    };
    if (point.when === 'before') return crashHere();
    return (async () => runToEnd(await call()))().then(crashHere, crashHere);
  }

  close(): void {
    for (const { name, call, reject } of this.#points)
      reject(new EvercrewError('crash_not_reached', `The environment was closed before call ${call} of ${name}.`));
  }

  #checkName(name: string): void {
    const toolName = name.replace(/\.undo$/, '');
    if (toolName === name && this.projectTools.findServers(name).length > 0) return;
    const tools = this.projectTools.require(SUBJECT, toolName);
    if (toolName !== name && !tools.some(({ undo }) => undo))
      throw new DefinitionError([`${SUBJECT}: the tool "${toolName}" has no undo.`]);
  }
}
