// Builds a run's recording from its start arguments, its result and what the store holds of it.
import { z } from 'zod';
import { checkOptions, is } from '../define/options/check-options.js';
import { EvercrewError } from '../errors.js';
import type { Json } from '../json/json.js';
import { RECORDING_VERSION, type Recording } from '../protocol/recording.js';
import { redactRecording } from '../security/redaction/redact-recording.js';
import type { ClientContext } from './client-context.js';
import { describeRun, fetchStartArguments, type RunDescription } from './describe-run.js';
import { readRunStore } from './read-run-store.js';
import { awaitRunResult } from './run-result.js';

/** The options of `run.record()`. */
export interface RecordOptions {
  /** The names of fields, at any depth, whose values are replaced wherever they occur, prompts included. Default: none. */
  redact?: readonly string[];
}

export async function recordRun(context: ClientContext, id: string, options: RecordOptions): Promise<Recording> {
  checkOptions('A recording', options, {}, { redact: z.array(is.text) });
  const run = await describeRun(context, id);
  if (!run.ended && run.memo?.status !== 'waiting')
    throw new EvercrewError('run_open', `Run "${id}" is at work. Record it when it has ended, or while it waits.`);
  return redactRecording(await readRecording(context, run), options.redact ?? [], process.env);
}

/** Nothing is redacted, and the run may be at work. */
export async function readRecording(context: ClientContext, run: RunDescription): Promise<Recording> {
  const { id, name, key, memo, ended } = run;
  const refuse = (reason: string): never => {
    throw new EvercrewError('not_recordable', `Run "${id}" cannot be recorded, because ${reason}.`);
  };
  const { input, start } =
    (await fetchStartArguments(context, id, key)) ?? refuse('the server no longer has its input');
  const { tenant, model, budget, each, score, fork, undo, parent } = start ?? {};
  if (fork ?? undo) refuse(`it did not begin at its first step. Record the run "${(fork ?? undo)?.of}" instead`);
  if (parent) refuse(`it is a part of the run "${parent.run.id}". Record that one instead`);
  if (memo?.store === undefined) refuse('no worker has begun it');
  const records = await readRunStore(context, run, 'recording', { run: key, tenant, input });
  if (records.durationMs === 0 && records.path.length === 0 && ended === 'completed')
    refuse('the store has been pruned of it');
  const { status, outcome, error, output, usage, cost } = ended
    ? await awaitRunResult(context, id, {})
    : { ...memo, output: null };
  const recording = {
    recording: RECORDING_VERSION,
    id,
    name,
    tenant,
    options: { model, budget, each, score },
    input,
    status,
    outcome,
    // A stack names files on the worker's machine.
    error: error && { code: error.code, message: error.message },
    output: (output ?? null) as Json,
    usage,
    cost,
    ...records,
  };
  return JSON.parse(JSON.stringify(recording)) as Recording;
}
