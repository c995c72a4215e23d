import type { Option } from 'commander';
import type { Session } from '../session.js';

/** One row of the command table: a command's help text, its options, and how to load its handler. */
export interface CommandSpec {
  /** The command's name and arguments, in Commander's syntax: `send <id> <name> [json]`. */
  usage: string;
  summary: string;
  /** A paragraph that only the command's own `--help` shows. */
  detail?: string;
  options?: Option[];
  examples: string[];
  /** The command runs until it is interrupted, and then does its own graceful shutdown. */
  longRunning?: boolean;
  /** The command ends by itself, but has something to clean up if it is interrupted, and so watches for that. */
  handlesInterruption?: boolean;
  /** Imports the module whose default export is the handler. A handler returns its exit code, or nothing for 0. */
  load(): Promise<{ default(session: Session, args: never, options: never): Promise<number | void> }>;
}
