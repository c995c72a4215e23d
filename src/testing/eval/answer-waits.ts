// Plays the people of one run of an eval. A process may take over a run at any point, so what has been answered is
// learnt from the run, and not remembered.

import type { ClientContext } from '../../client/client-context.js';
import { describeRun } from '../../client/describe-run.js';
import { readRecording } from '../../client/record-run.js';
import type { Run } from '../../client/run-handle.js';
import { hasErrorCode } from '../../client/server-errors.js';
import { getOwn, isRecord, type JsonObject } from '../../json/json.js';
import { DUPLICATE_MESSAGE_REASON, type PendingRequest } from '../../protocol/requests.js';
import type { RunStatus } from '../../protocol/run-types.js';
import { toRequestKey } from '../rehearsal/recorded-signals.js';
import { findRun } from './await-run.js';
import { type EvalCase, type FeedbackReply, getStepName } from './eval-case.js';
import type { EvalEnvironment } from './eval-environment.js';
import { SKIP_TIME_SIGNAL } from './skipped-time.js';

type Answer = FeedbackReply & { args?: JsonObject };

export class WaitAnswerer {
  readonly #sentMessages = new Map<string, number>();
  /** The length of the run's history when it was last seen to wait in vain. */
  #stuckAt: number | undefined;

  constructor(
    private readonly environment: EvalEnvironment,
    private readonly run: Run,
    private readonly evalCase: EvalCase,
    private readonly hasRealEffects: boolean,
  ) {}

  /** Answers one thing that the run waits for. Returns a reason if the run can never go on. */
  async answerNext(): Promise<string | undefined> {
    try {
      const status = await this.run.status();
      return (await this.#sendReply(status)) ? undefined : await this.#passTime(status);
    } catch (error) {
      if (hasErrorCode(error, 'run_closed')) return undefined;
      const { code, message } = error as { code?: string; message: string };
      if (!code?.endsWith('_ignored') && code !== 'bad_decision') throw error;
      // A parallel branch may have withdrawn the request, and an earlier process may have sent the message.
      if (message.endsWith(DUPLICATE_MESSAGE_REASON) || /The request (was withdrawn|has )/.test(message))
        return undefined;
      return `The case's reply does not fit. ${message}`;
    }
  }

  async #sendReply({ pending, notices }: RunStatus): Promise<boolean> {
    for (const request of pending) {
      const answer = await this.#findAnswer(request);
      if (!answer) continue;
      const { decision, comment, data, args } = answer;
      await this.run.answer(request, decision, { comment, data, args, by: 'eval' });
      return true;
    }
    for (const name of notices.flatMap(({ kind, source }) => (kind === 'message' ? getStepName(source) : []))) {
      const replies = getOwn(this.evalCase.replies, name) ?? [];
      const index = this.#sentMessages.get(name) ?? 0;
      if (index >= replies.length) continue;
      this.#sentMessages.set(name, index + 1);
      await this.run.send(name, replies[index], { id: `${name}-${index}` });
      return true;
    }
    return false;
  }

  async #findAnswer(request: PendingRequest): Promise<Answer | undefined> {
    switch (request.kind) {
      case 'approval': {
        if (this.hasRealEffects) return { decision: 'reject', comment: 'Nobody can approve a call in this eval.' };
        const key = toRequestKey(request);
        const recorded = this.evalCase.recording?.requests.find((each) => each.answer && toRequestKey(each) === key);
        return recorded?.answer ?? { decision: 'approve' };
      }
      // A person's feedback is often all that stands before an effect.
      case 'feedback':
        return this.hasRealEffects ? undefined : this.#findFeedback(getStepName(request.source));
      // A kill has cut the call off. A stub can be called again, but a real effect may have happened.
      case 'outcome_unknown':
        return { decision: this.hasRealEffects ? 'fail' : 'retry' };
      case 'error':
        return { decision: 'fail' };
    }
  }

  async #findFeedback(step: string): Promise<Answer | undefined> {
    const replies = getOwn(this.evalCase.replies, step);
    if (!replies) return undefined;
    const { context } = this.environment;
    const { requests } = await readRecording(context, await describeRun(context, this.run.id));
    const answered = requests.filter(
      ({ kind, source, answer }) => kind === 'feedback' && answer && getStepName(source) === step,
    );
    const reply = replies[answered.length];
    if (reply === undefined) return undefined;
    return isRecord(reply) ? (reply as unknown as Answer) : { decision: reply as string };
  }

  /** Lets a wait that has no reply expire, once the run has been seen twice with nothing else to do. */
  async #passTime({ pending, notices }: RunStatus): Promise<string | undefined> {
    const { context, time } = this.environment;
    const waits = [...pending, ...notices];
    const isStuck = waits.length > 0 && notices.every(({ kind }) => kind === 'message');
    const seenAt = this.#stuckAt;
    this.#stuckAt = isStuck ? await measureIdleHistory(context, this.run.id) : undefined;
    if (this.#stuckAt === undefined || this.#stuckAt !== seenAt) return undefined;

    const steps = [...new Set(waits.map(({ source }) => source))].join(', ');
    if (this.hasRealEffects && pending.length > 0)
      return `The run waits for a person at ${steps}, and an eval with real effects answers for nobody.`;
    // The only timers of feedback that never expires are its reminders, which do not end.
    const mayExpire = notices.length > 0 || pending.some(({ expiresAt }) => expiresAt !== undefined);
    if (!mayExpire || !time.hasTimer(this.run.id))
      return `The run waits at ${steps}, and the case has no reply left for that. Add one to its "replies".`;
    this.#stuckAt = undefined;
    await context.callServer(() => context.temporal.workflow.getHandle(this.run.id).signal(SKIP_TIME_SIGNAL));
    return undefined;
  }
}

/** Adds up the history lengths of a workflow and its descendants. Returns nothing if any of them is at work. */
async function measureIdleHistory(context: ClientContext, workflowId: string): Promise<number | undefined> {
  const run = await findRun(context, workflowId);
  if (!run || run.ended) return undefined;
  const { pendingWorkflowTask, pendingActivities, pendingChildren } = run.description.raw;
  if (pendingWorkflowTask || pendingActivities?.length) return undefined;
  let length = run.description.historyLength;
  for (const child of pendingChildren ?? []) {
    const childLength = await measureIdleHistory(context, child.workflowId ?? '');
    if (childLength === undefined) return undefined;
    length += childLength;
  }
  return length;
}
