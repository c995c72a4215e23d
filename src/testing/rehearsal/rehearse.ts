// Runs the current project against a recording, on a throwaway server and store, and reports what came out differently.

import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { z } from 'zod';
import type { ClientContext } from '../../client/client-context.js';
import { describeRun, type RunDescription } from '../../client/describe-run.js';
import { readRunStore } from '../../client/read-run-store.js';
import { readRecording } from '../../client/record-run.js';
import { startRun } from '../../client/start-run.js';
import { DefinitionError } from '../../define/definition-error.js';
import { checkOptions, hasKind, is } from '../../define/options/check-options.js';
import type { Project } from '../../define/project.js';
import { EvercrewError } from '../../errors.js';
import { raceWithAbort } from '../../io/abort.js';
import type { Llm } from '../../models/model-types.js';
import type { Recording } from '../../protocol/recording.js';
import { createKeyHider } from '../../security/redaction/find-secrets.js';
import { redactRecording } from '../../security/redaction/redact-recording.js';
import { quoteNames } from '../../text.js';
import { openEnvironment } from '../test-environment.js';
import { compareRecordings, hasSameOpenRequests, type RecordingDifferences } from './compare-recordings.js';
import { driveRun } from './drive-run.js';
import { isolateProject } from './isolate-project.js';
import { ModelAnswers } from './model-answers.js';
import { checkRecording, readRecordingFile } from './read-recording.js';
import { answerCalls } from './recorded-calls.js';
import { RecordedSignals } from './recorded-signals.js';
import { RunProgress } from './run-progress.js';
import { RehearsalStop, type StopReason } from './stop.js';

/** The options of `rehearse()`. */
export interface RehearseOptions {
  /** Stops the rehearsal at the first model request that has changed, so that no model is called. Default: false. */
  offline?: boolean;
  /** Is called in place of every agent's model. Default: the project's models. */
  model?: Llm;
  /** Whether an effect that the recording lacks gets a stub, or stops the rehearsal. It is never made. Default: `stub`. */
  onNewEffect?: 'stub' | 'stop';
  /** Really makes a call of a `read` tool that the recording lacks. Default: false, which stops the rehearsal there. */
  allowReads?: boolean;
  /** The base of the project's input files and knowledge. Default: the current folder. */
  folder?: string;
  /** Ends the rehearsal, which then rejects. */
  signal?: AbortSignal;
}

/** What `rehearse()` returns. */
export interface RehearsalReport extends RecordingDifferences {
  /** The id of the recorded run. */
  id: string;
  /** The name of its flow, crew or agent. */
  name: string;
  /** Whether the rehearsal reached the end, with the same outcome, output, files and effects. */
  isSame: boolean;
  /** Why it did not reach the end. What lies beyond that point then counts as dropped. */
  stopped?: StopReason;
  /** `firstChange` says which request was the first without a recorded reply, and why. */
  modelCalls: { reused: number; paid: number; firstChange?: string };
  /** In US dollars, where prices are known: the recorded run, what the run would cost now, and what the rehearsal has cost. */
  cost: { recorded?: number; rehearsed?: number; paid?: number };
  /** What the recording lacks. */
  warnings: string[];
}

const optionSchemas = {
  offline: is.flag,
  model: is.llm,
  onNewEffect: z.enum(['stub', 'stop']),
  allowReads: is.flag,
  folder: is.text,
  signal: z.instanceof(AbortSignal),
};

/**
 * Runs a project against a recording, or against the file of one. No tool with an effect is called, and no step that
 * declares `effect: 'once'`. Plain steps and hooks do run.
 */
export async function rehearse(
  project: Project,
  recording: Recording | string,
  options: RehearseOptions = {},
): Promise<RehearsalReport> {
  if (!hasKind('project', project)) throw new DefinitionError(['rehearse: expected the result of project().']);
  checkOptions('rehearse', options, {}, optionSchemas);
  const given =
    typeof recording === 'string'
      ? await readRecordingFile(recording)
      : checkRecording(recording, 'The argument of rehearse');
  requireKnownName(project, given);
  const outputFolder = await mkdtemp(join(tmpdir(), 'evercrew-rehearsal-'));
  try {
    return await runRehearsal(isolateProject(project, outputFolder), given, options);
  } finally {
    await rm(outputFolder, { recursive: true, force: true });
  }
}

export function requireKnownName(project: Project, { id, name }: Recording): void {
  const { catalogue } = project;
  if (catalogue.has(name)) return;
  throw new EvercrewError(
    'unknown_name',
    `Run "${id}" was one of "${name}", which the project lacks. It has ${quoteNames(catalogue.keys())}.`,
  );
}

async function runRehearsal(
  project: Project,
  recording: Recording,
  options: RehearseOptions,
): Promise<RehearsalReport> {
  const { onNewEffect = 'stub', allowReads = false, folder, signal } = options;
  const stop = new RehearsalStop();
  // A recording holds no keys, so one that the code itself puts in a prompt or a call must not count as a change.
  const hideKeys = createKeyHider(process.env);
  const models = new ModelAnswers(recording, options, stop, hideKeys);
  const calls = answerCalls(recording.calls, {
    onNewEffect,
    allowReads,
    hideKeys,
    stop: (reason) => stop.hold(reason),
  });
  const { environment, context, clock } = await openEnvironment(
    project,
    { folder },
    { overrides: { ...models.overrides, ...calls }, startTime: Date.parse(recording.startedAt) },
  );
  try {
    await restoreUploads(context, recording);
    const { id, name, input, tenant } = recording;
    await startRun(context, { name, input, start: { ...recording.options, version: 1, tenant } }, id);
    const signals = new RecordedSignals(recording, onNewEffect === 'stub', hideKeys);
    const progress = followProgress(context, recording);
    const driving = driveRun(await environment.client.get(id), recording, signals, clock, progress);
    const stopped = await raceWithAbort(driving, AbortSignal.any([stop.signal, ...(signal ? [signal] : [])])).catch(
      (error: unknown) => {
        if (error !== stop.reason) throw error;
        return stop.reason;
      },
    );

    const rehearsed = await readRehearsed(context, recording, stopped);
    const runs = [redactRecording(recording, [], process.env), redactRecording(rehearsed, [], process.env)] as const;
    const differences = compareRecordings(...runs);
    const { outcome, output, files, effects } = differences;
    const hasSameEffects = effects.added.length + effects.dropped.length + effects.changed.length === 0;
    const hasSameEnd = !stopped && outcome.isSame && hasSameOpenRequests(...runs);
    const isSame = hasSameEnd && output.isSame && files.isSame && hasSameEffects;
    return {
      id,
      name,
      isSame,
      stopped: hideKeys(stopped),
      ...differences,
      ...models.summarize(rehearsed),
      warnings: recording.warnings,
    };
  } finally {
    // The run must not go on with the failure of a call that was held.
    await context.temporal.workflow
      .getHandle(recording.id)
      .terminate()
      .catch(() => {});
    stop.release();
    await environment.close();
  }
}

function followProgress(context: ClientContext, recording: Recording): RunProgress {
  let run: RunDescription | undefined;
  return new RunProgress(recording, async (after) => {
    run ??= await describeRun(context, recording.id);
    return readRunStore(context, run, 'events', { run: run.key, after });
  });
}

async function restoreUploads(context: ClientContext, { uploads, tenant }: Recording): Promise<void> {
  const store = uploads.length > 0 ? await context.store.open() : undefined;
  try {
    for (const { content, ...details } of uploads)
      await store?.upload(Buffer.from(content, 'base64'), { ...details, tenant });
  } finally {
    store?.close();
  }
}

/** In a run that was stopped, a call that awaits a new approval counts as an effect too. */
async function readRehearsed(
  context: ClientContext,
  recording: Recording,
  stopped: StopReason | undefined,
): Promise<Recording> {
  const rehearsed = await readRecording(context, await describeRun(context, recording.id));
  // The memo of a run that has only just begun to wait may not say so yet.
  if (!stopped) return rehearsed.status === 'running' ? { ...rehearsed, status: 'waiting' } : rehearsed;
  const proposed = rehearsed.requests.flatMap(({ kind, source, tool = '', args, answer }) =>
    kind === 'approval' && !answer && stopped.code === 'new_effect'
      ? [{ source, tool, args, effect: 'once' as const }]
      : [],
  );
  return { ...rehearsed, status: 'running', calls: [...rehearsed.calls, ...proposed] };
}
