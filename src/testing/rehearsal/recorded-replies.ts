// Finds the recorded reply to a model request, provided that nothing in the request has changed.

import type { OfferedModelCall } from '../../activities/worker-overrides.js';
import { toCanonicalJson } from '../../json/json.js';
import type { Message, ModelReply, ReplyPart } from '../../models/model-types.js';
import type { RecordedModelCall } from '../../protocol/recording.js';
import { hashKey } from '../../security/hash.js';
import { Queues } from './queues.js';

/** A digest for each part of a request. */
interface RequestDigests {
  system: string;
  tools: string;
  messages: string;
}

type DigestedCall = RecordedModelCall & { digests: RequestDigests };

const digestJson = (value: unknown): string => hashKey(toCanonicalJson(value));
const toKey = ({ system, tools, messages }: RequestDigests): string => `${system} ${tools} ${messages}`;

/** Leaves out the ids and signatures that a provider adds. */
function chainDigest(earlier: string, message: Message): string {
  const content =
    message.role === 'assistant'
      ? message.parts.map((part) => (part.type === 'call' ? [part.name, part.input] : [part.type, part.text]))
      : [message.text, 'files' in message ? message.files : undefined];
  return hashKey(earlier, message.role, toCanonicalJson(content));
}

function digestCalls(calls: RecordedModelCall[]): DigestedCall[] {
  const digested: DigestedCall[] = [];
  for (const call of calls) {
    const earlier = call.after === undefined ? undefined : digested[call.after];
    const start = earlier
      ? chainDigest(earlier.digests.messages, { role: 'assistant', parts: earlier.reply as ReplyPart[] })
      : '';
    const digests = {
      system: call.system === undefined && earlier ? earlier.digests.system : digestJson(call.system),
      tools: call.tools === undefined && earlier ? earlier.digests.tools : digestJson(call.tools ?? []),
      messages: (call.messages as Message[]).reduce(chainDigest, start),
    };
    digested.push({ ...call, digests });
  }
  return digested;
}

function digestRequest({ messages, tools }: OfferedModelCall): RequestDigests {
  return {
    system: digestJson(messages.findLast((message) => message.role === 'system')?.text),
    tools: digestJson(tools),
    messages: messages.filter(({ role }) => role !== 'system').reduce(chainDigest, ''),
  };
}

export class RecordedReplies {
  readonly reused: RecordedModelCall[] = [];
  readonly #unused: Queues<DigestedCall>;

  constructor(calls: RecordedModelCall[]) {
    this.#unused = new Queues(digestCalls(calls).map((call) => [toKey(call.digests), call] as const));
  }

  /** Each reply is given once, so a request that was recorded twice gets its replies in order. */
  take(request: OfferedModelCall): ModelReply | undefined {
    const fits = ({ model, settings = request.settings }: RecordedModelCall): boolean =>
      request.models.includes(model) && settings === request.settings;
    const call = this.#unused.take(
      toKey(digestRequest(request)),
      (each) => fits(each) && each.source === request.source,
      fits,
    );
    if (!call) return undefined;
    this.reused.push(call);
    return { parts: structuredClone(call.reply) as ReplyPart[], finish: call.finish, tokens: call.tokens };
  }

  /** Says how a request without a reply differs from the next that its agent made at that place. */
  explainChange(request: OfferedModelCall): string {
    const { source, agent, models, settings } = request;
    const [call] = this.#unused.listRemaining().filter((each) => each.source === source && each.agent === agent);
    if (!call) return 'the recording has no further call there';
    const digests = digestRequest(request);
    const changes = {
      [`the model is ${models[0]}, and was ${call.model}`]: !models.includes(call.model),
      'the system prompt has changed': digests.system !== call.digests.system,
      'the tools have changed': digests.tools !== call.digests.tools,
      'the messages have changed': digests.messages !== call.digests.messages,
      'the settings or the output schema have changed': settings !== (call.settings ?? settings),
    };
    return Object.keys(changes)
      .filter((change) => changes[change])
      .join(', and ');
  }
}
