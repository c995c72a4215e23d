// What a rehearsal does about models and memory: it reuses what was recorded, and counts what is paid for.

import type { OfferedModelCall, WorkerOverrides } from '../../activities/worker-overrides.js';
import type { Llm, ModelReply } from '../../models/model-types.js';
import type { Recording } from '../../protocol/recording.js';
import type { HideKeys } from '../../security/redaction/find-secrets.js';
import { Queues } from './queues.js';
import { RecordedReplies } from './recorded-replies.js';
import type { RehearsalStop } from './stop.js';

const toReplyKey = ({ reply }: { reply: unknown }): string => JSON.stringify(reply);

/** Finds the model that an agent first had. A role with placeholders is not in the recording, so its place decides. */
function indexModels({ modelCalls, refusals = [] }: Recording) {
  const calls = [...modelCalls, ...refusals].toReversed();
  const byAgent = new Map(calls.map(({ agent, model }) => [agent, model]));
  const bySource = new Map(calls.map(({ source, model }) => [source, model]));
  return ({ agent = '', source = '' } = {}): string | undefined =>
    byAgent.get(agent) ?? bySource.get(source) ?? calls.at(-1)?.model;
}

export class ModelAnswers {
  readonly overrides: WorkerOverrides;
  readonly #replies: RecordedReplies;
  #firstChange: string | undefined;

  constructor(
    private readonly recording: Recording,
    private readonly options: { offline?: boolean; model?: Llm },
    private readonly stop: RehearsalStop,
    hideKeys: HideKeys,
  ) {
    this.#replies = new RecordedReplies(recording, hideKeys);
    const toRecallKey = ({ source, agent, query }: Record<'source' | 'agent' | 'query', string>): string =>
      JSON.stringify([source, agent, hideKeys(query)]);
    const findRecordedModel = indexModels(recording);
    const recalls = new Queues(recording.recalls.map((recall) => [toRecallKey(recall), recall.entries] as const));
    this.overrides = {
      // Agents that leave their model to MODEL have none in a CI job that needs no key, and are taken to have the recorded one.
      replaceModel: (selected, caller) => options.model ?? selected ?? findRecordedModel(caller),
      replaceEmbedder: () => undefined,
      findModelReply: (call) => this.#findReply(call),
      findRecall: (recall) => recalls.take(toRecallKey(recall)),
    };
  }

  summarize({ modelCalls, cost }: Recording): {
    modelCalls: { reused: number; paid: number; firstChange?: string };
    cost: { recorded?: number; rehearsed?: number; paid?: number };
  } {
    const reused = new Queues(this.#replies.reused.map((call) => [toReplyKey(call), call] as const));
    const paid = modelCalls.filter(
      (call) =>
        !reused.take(
          toReplyKey(call),
          ({ source }) => source === call.source,
          () => true,
        ),
    );
    const paidCost = paid.every((call) => call.cost !== undefined)
      ? paid.reduce((sum, call) => sum + (call.cost ?? 0), 0)
      : undefined;
    return {
      modelCalls: { reused: modelCalls.length - paid.length, paid: paid.length, firstChange: this.#firstChange },
      cost: { recorded: this.recording.cost, rehearsed: cost, paid: paidCost },
    };
  }

  async #findReply(call: OfferedModelCall): Promise<ModelReply | undefined> {
    const reply = this.#replies.take(call);
    if (reply) return reply;
    this.#firstChange ??= `${call.agent} at ${call.source}: ${this.#replies.explainChange(call)}`;
    // Nothing is paid for work beside a call that has already stopped the rehearsal.
    if (!this.options.offline && !this.stop.reason) return undefined;
    return this.stop.hold({ code: 'new_model_call', message: `The recording has no reply for ${this.#firstChange}.` });
  }
}
