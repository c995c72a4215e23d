// Answers the tool calls and `once` steps of a rehearsal. Nothing here ever lets a call with an effect through.

import type { OfferedCall, WorkerOverrides } from '../../activities/worker-overrides.js';
import type { Tool } from '../../define/tool.js';
import { toCanonicalJson } from '../../json/json.js';
import { FailureError } from '../../protocol/failure.js';
import type { RecordedCall } from '../../protocol/recording.js';
import { truncate } from '../../text.js';
import { applyReplacement } from '../replace-tools.js';
import { Queues } from './queues.js';
import type { StopReason } from './stop.js';

export interface CallPolicy {
  onNewEffect: 'stub' | 'stop';
  allowReads: boolean;
  stop(reason: StopReason): Promise<never>;
}

const STUB_RESULT = 'The call succeeded.';

/** An earlier release did not record what a step was given, so the arguments of a step are compared apart from its key. */
export const toCallKey = ({ tool, isStep, args }: OfferedCall): string =>
  toCanonicalJson([tool, isStep ?? false, isStep ? null : args]);

export const hasSameArguments = (recorded: OfferedCall, call: OfferedCall): boolean =>
  (recorded.isStep === true && recorded.args === undefined) ||
  toCanonicalJson(recorded.args) === toCanonicalJson(call.args);

export const describeCall = ({ tool, source, args, isStep }: OfferedCall): string =>
  isStep ? `the step ${source}` : `${tool} ${truncate(JSON.stringify(args ?? {}), 200)} at ${source}`;

export function answerCalls(recorded: RecordedCall[], policy: CallPolicy): WorkerOverrides {
  const unused = new Queues(recorded.map((call) => [toCallKey(call), call] as const));
  /** A step's retries of a failed call, and further equal reads, were not recorded one by one. */
  const repeatable = new Map<string, RecordedCall>();
  /** A stub gets the result of an earlier call of its tool, since the code after it expects a value of that shape. */
  const examples = new Map(
    recorded.flatMap((call) =>
      call.error
        ? []
        : ([
            [call.tool, call],
            [`${call.tool}|${call.source}`, call],
          ] as const),
    ),
  );

  const findRecorded = (call: OfferedCall): RecordedCall | undefined => {
    const key = toCallKey(call);
    const fits = (each: RecordedCall): boolean => hasSameArguments(each, call);
    const found = unused.take(key, (each) => fits(each) && each.source === call.source, fits);
    if (found && (found.error || call.effect === 'read')) repeatable.set(key, found);
    else if (found) repeatable.delete(key);
    const again = repeatable.get(key);
    return found ?? (again && fits(again) ? again : undefined);
  };

  const answer = async (call: OfferedCall, found: RecordedCall | undefined): Promise<Partial<RecordedCall>> => {
    // The error is known to have had no effect here, whatever its code would suggest.
    if (found?.error) throw Object.assign(new FailureError(found.error), { noEffect: true });
    if (found) return found;
    if (call.effect === 'read')
      return policy.stop({
        code: 'new_read',
        message: `The recording has no result for the read ${describeCall(call)}. Allow reads to go on.`,
      });
    if (policy.onNewEffect === 'stop')
      return policy.stop({ code: 'new_effect', message: `The recording has no such effect as ${describeCall(call)}.` });
    return (
      examples.get(`${call.tool}|${call.source}`) ??
      examples.get(call.tool) ??
      (call.isStep ? {} : { result: STUB_RESULT })
    );
  };

  return {
    findToolStandIn(call) {
      const found = findRecorded(call);
      if (!found && call.effect === 'read' && policy.allowReads) return undefined;
      return async () => (await answer(call, found)).result;
    },
    answerOnceStep: (call) => answer(call, findRecorded(call)),
    // This also keeps the real `undo` and `reconcile` from being called, and an MCP tool from connecting.
    replaceTool: (tool) =>
      tool.effect === 'read' && policy.allowReads ? undefined : applyReplacement(tool, { run: () => refuseCall(tool) }),
  };
}

function refuseCall({ name }: Tool): never {
  throw new Error(`${name} must not be called in a rehearsal.`);
}
