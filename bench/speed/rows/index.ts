// The rows by name. Each measures one kind of work, and returns its lines of the table.
import { type BenchEnvironment, type Setting, withEnvironments } from '../bench-environment.js';
import type { Line } from '../table.js';
import { measureColdStart } from './cold-start.js';
import { measureLongConversation, measureStoredSize } from './conversations.js';
import { measureCrew, measureCrowd } from './crews.js';
import { measureInbox } from './inbox.js';
import { measureAppends, measureFanOut } from './large-state.js';
import { measureLoad } from './load.js';
import { measureResume } from './resume.js';
import { measureAction, measurePlainStep, measureStep } from './steps.js';
import { measureTenants } from './tenants.js';
import { measureThroughput } from './throughput.js';
import { measureWaitingRuns } from './waiting.js';

const inOneEnvironment = (row: (environment: BenchEnvironment) => Promise<Line[]>) => (setting: Setting) =>
  withEnvironments(setting, async (open) => row(await open()));

export const ROWS: Record<string, (setting: Setting) => Promise<Line[]>> = {
  step: inOneEnvironment(measureStep),
  plain: inOneEnvironment(measurePlainStep),
  action: inOneEnvironment(measureAction),
  crew: inOneEnvironment(measureCrew),
  crowd: measureCrowd,
  cold: inOneEnvironment(measureColdStart),
  size: inOneEnvironment(measureStoredSize),
  long: inOneEnvironment(measureLongConversation),
  fanout: inOneEnvironment(measureFanOut),
  append: inOneEnvironment(measureAppends),
  load: measureLoad,
  resume: measureResume,
  throughput: measureThroughput,
  waiting: inOneEnvironment(measureWaitingRuns),
  inbox: measureInbox,
  tenants: measureTenants,
};
