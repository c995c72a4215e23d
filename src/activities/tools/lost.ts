import type { Reconciled } from '../../define/tool.js';
import { canonical, type Json } from '../../plan/json.js';
import { digestOf } from '../../store/digest.js';
import type { EffectNote } from '../../store/receipts.js';
import { type Bench, Deferred } from '../bench.js';
import type { Guarded } from '../guard.js';
import { looseJson, toFailure } from '../user-code.js';
import { display } from '../waits.js';
import { requireSettlement } from './approval.js';

export interface Recovery<Value> {
  /** Where the call stands in its run, which a business key does not say. */
  callKey: string;
  note: EffectNote;
  /** The value to record for a call that did happen. */
  happened(result: Json | undefined): Promise<Value>;
  reconcile?(): Promise<Reconciled>;
  serviceDeadlineMs?: number;
}

/** What to do about a `once` call that started and was never seen to end. It is never simply run again. */
export function resolveLost<Value>(bench: Bench, recovery: Recovery<Value>): NonNullable<Guarded<Value>['whenLost']> {
  const { receipts, artifacts, records } = bench.store;
  const { callKey, note, happened, reconcile, serviceDeadlineMs } = recovery;

  return async (claim, { starts, startedAt }) => {
    const digest = digestOf(canonical({ key: note.key, starts }));
    const key = `${callKey}/unknown/${digest}@${bench.call.epoch}`;
    let finding = '';
    if (reconcile && !(await records.get('settlement', key))) {
      const askedAt = Date.now();
      const answer = await reconcile().catch((error: unknown) => {
        bench.signals.interrupted.throwIfAborted();
        return toFailure(error);
      });
      if (answer && 'happened' in answer && answer.happened) {
        await receipts.settle(
          claim,
          starts,
          { state: 'done', value: await happened(looseJson(answer.result)) },
          'reconcile',
        );
        return false;
      }
      if (answer && 'happened' in answer && serviceDeadlineMs !== undefined) {
        // A frozen worker could still wake and make the call, until the service would turn it away.
        const pauseMs = startedAt + serviceDeadlineMs - askedAt;
        if (pauseMs < 0) return true;
        throw new Deferred({
          pauseMs: pauseMs + 100,
          reason: `${note.tool} was cut off. It can be made again once its deadline has passed.`,
        });
      }
      finding =
        answer && 'happened' in answer
          ? ' Its reconcile found no trace of it, but a worker that is only frozen could still make the call.'
          : ` Its reconcile could not tell: ${answer?.message ?? 'it returned nothing'}`;
    }

    const settlement = await requireSettlement(bench, key, async () => {
      const message =
        `${note.tool} started at ${new Date(startedAt).toISOString()} and was cut off, so it may or may not have taken effect.${finding}\n` +
        'Check the service, then answer "done" (it took effect), "retry" (make the call again) or "fail".';
      const shown = await display(bench.store, message, note.args);
      return {
        kind: 'outcome_unknown',
        digest,
        options: ['done', 'retry', 'fail'],
        tool: note.tool,
        resource: note.resource,
        ...shown,
      };
    });
    if (!settlement.expired && settlement.decision === 'retry') return true;
    if (!settlement.expired && settlement.decision === 'done') {
      await receipts.settle(
        claim,
        starts,
        { state: 'done', value: await happened(await artifacts.fetch(settlement.data)) },
        'person',
      );
    } else {
      const comment = !settlement.expired && settlement.comment ? `: ${settlement.comment}` : '.';
      const failure = {
        code: 'given_up',
        message: `${note.tool} was cut off, and a person marked it as failed${comment}`,
        nonRetryable: true,
      };
      await receipts.settle(claim, starts, { state: 'failed', failure }, 'person');
    }
    return false;
  };
}
