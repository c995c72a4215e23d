// Answers the tool calls and `once` steps of a rehearsal. Nothing here ever lets a call with an effect through.

import type { OfferedCall, WorkerOverrides } from '../../activities/worker-overrides.js';
import type { Tool } from '../../define/tool.js';
import { toCanonicalJson } from '../../json/json.js';
import { FailureError } from '../../protocol/failure.js';
import type { Effect } from '../../protocol/policies.js';
import type { RecordedCall } from '../../protocol/recording.js';
import { hashKey } from '../../security/hash.js';
import type { HideKeys } from '../../security/redaction/find-secrets.js';
import { truncate } from '../../text.js';
import { applyReplacement } from '../replace-tools.js';
import { Queues } from './queues.js';
import type { StopReason } from './stop.js';

export interface CallPolicy {
  onNewEffect: 'stub' | 'stop';
  allowReads: boolean;
  stop(reason: StopReason): Promise<never>;
  /** Applied to the arguments of recorded and new calls alike. Default: they are compared as they are. */
  hideKeys?: HideKeys;
}

const STUB_RESULT = 'The call succeeded.';

export const toCallKey = ({ tool, isStep, args }: OfferedCall): string =>
  hashKey(toCanonicalJson([tool, isStep ?? false, args]));

/** Prefers a call that was made at the same place. An earlier release did not record what a step was given. */
export function takeEqualCall(calls: Queues<RecordedCall>, call: OfferedCall): RecordedCall | undefined {
  const take = (key: string) =>
    calls.take(
      key,
      ({ source }) => source === call.source,
      () => true,
    );
  return take(toCallKey(call)) ?? (call.isStep && take(toCallKey({ ...call, args: undefined })));
}

export const describeCall = ({ tool, source, args, isStep }: OfferedCall): string =>
  isStep ? `the step ${source}` : `${tool} ${truncate(JSON.stringify(args ?? {}), 200)} at ${source}`;

export function answerCalls(recorded: RecordedCall[], policy: CallPolicy): WorkerOverrides {
  const hide = (call: OfferedCall): OfferedCall => ({ ...call, args: policy.hideKeys?.(call.args) ?? call.args });
  const unused = new Queues(recorded.map((call) => [toCallKey(hide(call)), call] as const));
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

  /** The change under test may be a wrong effect class, so a tool that once had an effect is never called as a read. */
  const hadEffect = new Set(recorded.flatMap(({ tool, effect, isStep }) => (effect === 'read' || isStep ? [] : tool)));
  const mayCall = (tool: string, effect?: Effect): boolean =>
    effect === 'read' && policy.allowReads && !hadEffect.has(tool);

  const findRecorded = (call: OfferedCall): RecordedCall | undefined => {
    const key = toCallKey(call);
    const found = takeEqualCall(unused, call);
    if (found && (found.error || call.effect === 'read')) repeatable.set(key, found);
    else if (found) repeatable.delete(key);
    return found ?? repeatable.get(key);
  };

  const answer = async (call: OfferedCall, found: RecordedCall | undefined): Promise<Partial<RecordedCall>> => {
    // The error is known to have had no effect here, whatever its code would suggest.
    if (found?.error) throw Object.assign(new FailureError(found.error), { noEffect: true });
    if (found) return found;
    if (call.effect === 'read')
      return policy.stop({
        code: 'new_read',
        message: `The recording has no result for the read ${describeCall(call)}. ${hadEffect.has(call.tool) ? 'The tool had an effect when it was recorded, so it is not called.' : 'Allow reads to go on.'}`,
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
    findToolStandIn(offered) {
      const call = hide(offered);
      const found = findRecorded(call);
      if (!found && mayCall(call.tool, call.effect)) return undefined;
      return async () => (await answer(call, found)).result;
    },
    answerOnceStep: (call) => answer(call, findRecorded(hide(call))),
    // This also keeps the real `undo` and `reconcile` from being called, and an MCP tool from connecting.
    replaceTool: (tool) =>
      mayCall(tool.name, tool.effect) ? undefined : applyReplacement(tool, { run: () => refuseCall(tool) }),
  };
}

function refuseCall({ name }: Tool): never {
  throw new Error(`${name} must not be called in a rehearsal.`);
}
