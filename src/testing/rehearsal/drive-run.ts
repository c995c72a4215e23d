// Plays the people and the time of a recording for a run, until the run ends or the recording has nothing more for it.

import type { Run } from '../../client/run-handle.js';
import type { Recording } from '../../protocol/recording.js';
import type { PendingRequest } from '../../protocol/requests.js';
import { truncate } from '../../text.js';
import type { EnvironmentClock } from '../test-clock.js';
import { describeCall } from './recorded-calls.js';
import type { DueSignal, RecordedSignals } from './recorded-signals.js';
import type { RunProgress } from './run-progress.js';
import type { StopReason } from './stop.js';

/** A model call that is paid for may take long, and each call has a timeout of its own. */
const WHILE_WORKING = { timeout: '7d' };
const MAX_TIMERS_PAST_THE_END = 100;

export async function driveRun(
  run: Run,
  recording: Recording,
  signals: RecordedSignals,
  clock: EnvironmentClock,
  progress: RunProgress,
): Promise<StopReason | undefined> {
  const endedFromOutside = recording.status === 'waiting' || recording.status === 'cancelled';
  let isCancelled = false;
  let timersPastTheEnd = 0;
  const skip = (durationMs: number): Promise<void> => {
    progress.skippedMs += durationMs;
    return clock.advanceBy(durationMs, WHILE_WORKING);
  };
  await skip(0);
  for (;;) {
    const status = await run.status();
    if (status.status !== 'running' && status.status !== 'waiting') return undefined;
    await progress.update();
    const now = clock.now().getTime();
    const { next, unanswerable } = signals.findNext(status, now, progress);
    if (unanswerable) return describeUnanswerable(unanswerable);

    const timerAt = clock.nextDueAt;
    const isPastTheEnd = !next && !progress.isWithinRecording(timerAt - now);
    const isBlocked = status.notices.some(({ kind }) => kind === 'blocked');
    if (next && next.at <= timerAt) {
      await skip(Math.max(0, next.at - now));
      signals.markSent(next);
      const refusal = await send(run, next);
      if (refusal) return refusal;
    } else if (isPastTheEnd && endedFromOutside && !isCancelled && !isBlocked) {
      if (recording.status === 'waiting') return undefined;
      isCancelled = true;
      await run.cancel({ undo: recording.calls.some(({ tool }) => tool.endsWith('.undo')) });
    } else if (timerAt === Number.POSITIVE_INFINITY || (isBlocked && isPastTheEnd)) {
      const reasons = [
        ...status.notices.map(({ reason }) => reason),
        ...status.pending.map(({ source }) => `${source} waits for a person.`),
      ];
      return {
        code: 'no_progress',
        message: `The run waits for something that the recording does not have. ${reasons.join(' ')}`,
      };
    } else if (isPastTheEnd && ++timersPastTheEnd > MAX_TIMERS_PAST_THE_END) {
      return {
        code: 'endless',
        message: `The run has not ended ${MAX_TIMERS_PAST_THE_END} timers after the recorded one did.`,
      };
    } else {
      await skip(Math.max(1, timerAt - now));
    }
    await skip(0);
  }
}

/** A changed schema or policy may refuse what the recorded run accepted. */
async function send(run: Run, signal: DueSignal): Promise<StopReason | undefined> {
  try {
    if ('message' in signal) await run.send(signal.message.name, signal.message.data);
    else {
      const { decision, comment, data, args } = signal.answer;
      await run.answer(signal.request, decision, { comment, data, args, by: 'rehearsal' });
    }
    return undefined;
  } catch (error) {
    const { code, message } = error as { code?: string; message: string };
    if (code === 'run_closed') return undefined;
    if (!code?.endsWith('_ignored')) throw error;
    return {
      code: 'new_request',
      message: `The recorded ${'message' in signal ? 'message' : 'decision'} no longer fits. ${message}`,
    };
  }
}

function describeUnanswerable({ kind, source, tool = '', args, message }: PendingRequest): StopReason {
  if (kind === 'approval')
    return {
      code: 'new_effect',
      message: `Nobody was asked to approve ${describeCall({ tool, source, args, effect: 'once' })}.`,
    };
  return { code: 'new_request', message: `Nobody was asked this at ${source}: ${truncate(message, 300)}` };
}
