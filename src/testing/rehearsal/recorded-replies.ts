// Finds the recorded reply to a model request, provided that nothing in the request has changed.

import { ModelCallError } from '../../activities/agent/ask-model.js';
import type { OfferedModelCall } from '../../activities/worker-overrides.js';
import { toCanonicalJson } from '../../json/json.js';
import type { Message, ModelReply, ReplyPart } from '../../models/model-types.js';
import type { RecordedModelCall, RecordedRefusal, Recording } from '../../protocol/recording.js';
import { hashKey } from '../../security/hash.js';
import type { HideKeys } from '../../security/redaction/find-secrets.js';
import { Queues } from './queues.js';

/** A digest for each part of a request. */
interface RequestDigests {
  system: string;
  tools: string;
  messages: string;
}

type DigestedCall = RecordedModelCall & { digests: RequestDigests };
type RecordedRequest = Pick<
  RecordedModelCall,
  'source' | 'model' | 'fallbackFor' | 'settings' | 'system' | 'tools' | 'messages'
>;

const toKey = ({ system, tools, messages }: RequestDigests): string => `${system} ${tools} ${messages}`;

/** A fallback's reply holds only while it would stand in for the same model. An empty name is one that a function chooses. */
function hasSameModel({ model, fallbackFor }: RecordedRequest, request: OfferedModelCall): boolean {
  if (model === request.model) return true;
  return [model, ''].includes(request.fallback ?? model) && (fallbackFor === request.model || fallbackFor === '');
}

export class RecordedReplies {
  readonly reused: RecordedModelCall[] = [];
  readonly #unused: Queues<DigestedCall>;
  readonly #refusals: Queues<RecordedRefusal>;

  constructor(
    { modelCalls, refusals = [] }: Pick<Recording, 'modelCalls' | 'refusals'>,
    private readonly hideKeys: HideKeys,
  ) {
    const calls: DigestedCall[] = [];
    for (const call of modelCalls)
      calls.push({ ...call, digests: this.#digestRecorded(call, calls[call.after ?? -1]) });
    this.#unused = new Queues(calls.map((call) => [toKey(call.digests), call] as const));
    this.#refusals = new Queues(refusals.map((refusal) => [toKey(this.#digestRecorded(refusal)), refusal] as const));
  }

  /** Each reply is given once, so a request that was recorded twice gets its replies in order. A refusal is thrown. */
  take(request: OfferedModelCall): ModelReply | undefined {
    const key = toKey(this.#digestRequest(request));
    const fits = (each: RecordedRequest): boolean =>
      hasSameModel(each, request) && (each.settings ?? request.settings) === request.settings;
    const fitsHere = (each: RecordedRequest): boolean => each.source === request.source && fits(each);
    const refusal = this.#refusals.take(key, fitsHere);
    if (refusal) throw new ModelCallError({ ...refusal.error, transient: false });
    const call = this.#unused.take(key, fitsHere, fits);
    if (!call) return undefined;
    this.reused.push(call);
    return { parts: structuredClone(call.reply) as ReplyPart[], finish: call.finish, tokens: call.tokens };
  }

  /** Says how a request without a reply differs from the next that its agent made at that place. */
  explainChange(request: OfferedModelCall): string {
    const { source, agent, model, settings } = request;
    const call = this.#unused.listRemaining().find((each) => each.source === source && each.agent === agent);
    if (!call) return 'the recording has no further call there';
    const digests = this.#digestRequest(request);
    const changes = {
      [`the model is ${model}, and was ${call.model}`]: !hasSameModel(call, request),
      'the system prompt has changed': digests.system !== call.digests.system,
      'the tools have changed': digests.tools !== call.digests.tools,
      'the messages have changed': digests.messages !== call.digests.messages,
      'the settings or the output schema have changed': settings !== (call.settings ?? settings),
    };
    return Object.keys(changes)
      .filter((change) => changes[change])
      .join(', and ');
  }

  readonly #digest = (value: unknown): string => hashKey(toCanonicalJson(this.hideKeys(value)));

  /** Leaves out the ids and signatures that a provider adds. */
  readonly #chain = (earlier: string, message: Message): string => {
    const content =
      message.role === 'assistant'
        ? message.parts.map((part) => (part.type === 'call' ? [part.name, part.input] : [part.type, part.text]))
        : [message.text, 'files' in message ? message.files : undefined];
    return hashKey(earlier, message.role, toCanonicalJson(this.hideKeys(content)));
  };

  #digestRecorded({ system, tools, messages }: RecordedRequest, earlier?: DigestedCall): RequestDigests {
    const start = earlier
      ? this.#chain(earlier.digests.messages, { role: 'assistant', parts: earlier.reply as ReplyPart[] })
      : '';
    return {
      system: system === undefined && earlier ? earlier.digests.system : this.#digest(system),
      tools: tools === undefined && earlier ? earlier.digests.tools : this.#digest(tools ?? []),
      messages: (messages as Message[]).reduce(this.#chain, start),
    };
  }

  #digestRequest({ messages, tools }: OfferedModelCall): RequestDigests {
    return {
      system: this.#digest(messages.findLast((message) => message.role === 'system')?.text),
      tools: this.#digest(tools),
      messages: messages.filter(({ role }) => role !== 'system').reduce(this.#chain, ''),
    };
  }
}
