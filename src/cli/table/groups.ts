// Nothing heavy is imported in this folder, so that --help is quick.
import { DECIDE } from './decide.js';
import { DEVELOP } from './develop.js';
import type { CommandEntry } from './entry.js';
import { INSPECT } from './inspect.js';
import { MEMORY } from './memory.js';
import { RUN } from './run.js';
import { SCHEDULE } from './schedule.js';
import { SECURE } from './secure.js';
import { SERVE } from './serve.js';

/** The commands under their headings, in the order of the help. */
export const GROUPS: Record<string, CommandEntry[]> = {
  Run: RUN,
  Serve: SERVE,
  Decide: DECIDE,
  Inspect: INSPECT,
  Schedule: SCHEDULE,
  Secure: SECURE,
  'Memory and store': MEMORY,
  Develop: DEVELOP,
};
