// Creates, lists and removes the Temporal Schedules that start runs. A schedule counts as this client's only if it
// starts workflows on the client's task queue, so other applications' schedules in the namespace are never touched.
import { ScheduleAlreadyRunning, ScheduleNotFoundError, type ScheduleSpec } from '@temporalio/client';
import { z } from 'zod';
import { checkOptions, is } from '../define/options/check-options.js';
import { type Duration, toMs } from '../define/options/duration.js';
import { EvercrewError } from '../errors.js';
import { isRecord } from '../json/json.js';
import { WORKFLOW_TASK_TIMEOUT } from '../protocol/run-types.js';
import type { ClientContext } from './client-context.js';
import { checkId } from './input-limits.js';
import { findGrpcCause, hasErrorCode } from './server-errors.js';
import { getTenantPriority, prepareStart, type Startable, type StartOptions, startOptionSchemas } from './start-run.js';

/** When a schedule fires, and the options of its runs. */
export interface ScheduleOptions extends StartOptions {
  /** The schedule's id, which prefixes the id of each run. Reusing an id replaces that schedule. Default: the name. */
  id?: string;
  /** A cron expression, such as `'0 9 * * MON-FRI'`. Give this or `every`. */
  cron?: string;
  /** An interval of a second or more, such as `'15m'`. Default: `cron` decides. */
  every?: Duration;
  /** The time zone of `cron`, such as `'Europe/Paris'`. Default: UTC. */
  timezone?: string;
  /** What to do while the previous run is still open: `skip` the start, `queue` one start, or `allow` both runs. Default: `skip`. */
  overlap?: 'skip' | 'queue' | 'allow';
}

/** A Temporal Schedule that starts runs. */
export interface Schedule {
  /** The schedule's id, which prefixes the id of each of its runs. */
  id: string;
  /** The name of the flow, crew or agent that the schedule starts. */
  name: string;
  /** When the schedule fires, in words. */
  when: string;
  /** Whether the schedule was paused in Temporal. */
  paused: boolean;
  /** When the schedule fires next, as an ISO time. */
  next?: string;
  /** The ids of the latest runs, oldest first. */
  runs: string[];
}

/** Temporal appends a timestamp to make each run's id, which must fit in 200 bytes. */
const MAX_ID_BYTES = 179;
/** By default a server that was down makes up for a year of missed starts, and each start pays for model calls. */
const CATCH_UP_WINDOW_MS = 10 * 60_000;

const OVERLAP_POLICIES = { skip: 'SKIP', queue: 'BUFFER_ONE', allow: 'ALLOW_ALL' } as const;

const scheduleOptionSchemas = {
  ...startOptionSchemas,
  cron: is.text,
  every: is.duration,
  timezone: is.text,
  overlap: z.enum(Object.keys(OVERLAP_POLICIES)),
};

export async function upsertSchedule(
  context: ClientContext,
  target: Startable,
  rawInput: unknown,
  options: ScheduleOptions,
): Promise<Schedule> {
  checkOptions('A schedule', options, {}, scheduleOptionSchemas);
  const { spec, when } = toScheduleSpec(options);
  const { name, input, start } = await prepareStart(context, target, rawInput, options);
  const id = options.id ?? name;
  checkId('The id of a schedule', id, MAX_ID_BYTES);

  const schedule = {
    spec,
    policies: { overlap: OVERLAP_POLICIES[options.overlap ?? 'skip'], catchupWindow: CATCH_UP_WINDOW_MS },
    action: {
      type: 'startWorkflow' as const,
      workflowType: name,
      workflowId: id,
      taskQueue: context.taskQueue,
      args: [input, start],
      priority: getTenantPriority(context, start.tenant),
      workflowTaskTimeout: toMs(WORKFLOW_TASK_TIMEOUT),
      // The server keeps a cron expression only in its compiled form, so the memo keeps the readable form.
      memo: { schedule: { id, when } },
    },
  };
  const schedules = context.temporal.schedule;
  try {
    await context
      .callServer(() => schedules.create({ scheduleId: id, ...schedule }))
      .catch(async (error: unknown) => {
        if (!(error instanceof ScheduleAlreadyRunning)) throw error;
        await requireOwnSchedule(context, id);
        await context.callServer(() => schedules.getHandle(id).update(({ state }) => ({ ...schedule, state })));
      });
  } catch (cause) {
    // The SDK reports a spec that the server finds invalid as a TypeError.
    if (!hasErrorCode(cause, 'server_refused') && !(cause instanceof TypeError)) throw cause;
    const reason = findGrpcCause(cause)?.details ?? cause.message;
    throw new EvercrewError('bad_schedule', `Cannot schedule "${name}" for ${when}: ${reason}`, { cause });
  }
  return requireOwnSchedule(context, id);
}

function toScheduleSpec({ cron, every, timezone }: ScheduleOptions): { spec: ScheduleSpec; when: string } {
  if (cron !== undefined && every === undefined) {
    return { spec: { cronExpressions: [cron], timezone }, when: `cron ${cron} (${timezone ?? 'UTC'})` };
  }
  if (every === undefined || cron !== undefined) {
    throw new EvercrewError(
      'bad_schedule',
      `A schedule needs either "cron", such as '0 9 * * *', or "every", such as '15m'.`,
    );
  }
  if (timezone !== undefined) throw new EvercrewError('bad_schedule', '"timezone" goes with "cron", not with "every".');
  if (toMs(every) % 1000 !== 0) throw new EvercrewError('bad_schedule', `"every" must be whole seconds, not ${every}.`);
  return { spec: { intervals: [{ every: toMs(every) }] }, when: `every ${every}` };
}

export async function removeSchedule(context: ClientContext, id: string): Promise<void> {
  checkId('The id of a schedule', id);
  await requireOwnSchedule(context, id);
  await context.callServer(() => context.temporal.schedule.getHandle(id).delete());
}

export async function listSchedules(context: ClientContext): Promise<Schedule[]> {
  const schedules: Schedule[] = [];
  for await (const { scheduleId } of context.iterateServerList(context.temporal.schedule.list())) {
    const schedule = await describeSchedule(context, scheduleId);
    if (schedule) schedules.push(schedule);
  }
  return schedules.sort((a, b) => a.id.localeCompare(b.id));
}

async function requireOwnSchedule(context: ClientContext, id: string): Promise<Schedule> {
  const schedule = await describeSchedule(context, id);
  if (schedule) return schedule;
  const message = `Task queue "${context.taskQueue}" has no schedule "${id}"; the id is unknown, or another application's.`;
  throw new EvercrewError('unknown_schedule', message);
}

/** Returns nothing for a schedule that does not exist or that belongs to another task queue. */
async function describeSchedule(context: ClientContext, id: string): Promise<Schedule | undefined> {
  try {
    const { action, state, info } = await context.callServer(() => context.temporal.schedule.getHandle(id).describe());
    if (action.taskQueue !== context.taskQueue) return undefined;
    const memo: unknown = action.memo?.schedule;
    return {
      id,
      name: action.workflowType,
      when: isRecord(memo) && typeof memo.when === 'string' ? memo.when : 'as set in Temporal',
      paused: state.paused,
      next: info.nextActionTimes[0]?.toISOString(),
      runs: info.recentActions.map((recent) => recent.action.workflow.workflowId),
    };
  } catch (error) {
    if (error instanceof ScheduleNotFoundError) return undefined;
    throw error;
  }
}
