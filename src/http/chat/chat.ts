// One caller's chat with an agent or a flow. A chat is a run, and the server keeps nothing else of it.

import type { RunDescription } from '../../client/describe-run.js';
import { describeRun } from '../../client/describe-run.js';
import { followPartPages } from '../../client/follow-parts.js';
import { readRunStore } from '../../client/read-run-store.js';
import { Run } from '../../client/run-handle.js';
import { hasErrorCode } from '../../client/server-errors.js';
import { type ErrorCode, EvercrewError } from '../../errors.js';
import { DUPLICATE_MESSAGE_REASON } from '../../protocol/requests.js';
import { deriveRunId, findReachableRun, requireRole } from '../caller-scope.js';
import { type CallerDecision, sendCallerDecision } from '../decide.js';
import type { RouteCall } from '../route.js';
import { startServedRun } from '../served-definitions.js';
import { ChatLog, listRequests } from './chat-log.js';
import { type ChatTarget, requireChatTarget, toMessageData, type UserMessage } from './chat-target.js';
import type { TurnTracker, TurnUpdate } from './turn-tracker.js';

const UNCONFIRMED = 'The message is stored, but no worker has taken it yet.';

export class Chat {
  readonly run: Run;
  /** The chat as it stood when it was last read. */
  log: ChatLog;
  readonly #target: ChatTarget;
  #description: RunDescription | undefined;
  #isUnconfirmed = false;

  /** The caller's name is a part of the run's id, so that nobody can reach another's chat by its id. */
  private constructor(
    private readonly call: RouteCall,
    chatId: string,
  ) {
    const { client, project, caller, params } = call;
    this.#target = requireChatTarget(project, params.name);
    this.run = new Run(client.context, deriveRunId(call, 'chat', params.name, caller.name, chatId));
    this.log = new ChatLog(this.#target);
  }

  /** The chat need not exist yet. */
  static async open(call: RouteCall, chatId: string): Promise<Chat> {
    const chat = new Chat(call, chatId);
    chat.#description = await findReachableRun(call, chat.run.id);
    if (chat.#description) await chat.#readLog();
    return chat;
  }

  static async require(call: RouteCall, chatId: string): Promise<Chat> {
    const chat = await Chat.open(call, chatId);
    if (!chat.#description)
      throw new EvercrewError(
        'unknown_chat',
        `There is no chat ${JSON.stringify(chatId)}. Its first message starts it.`,
      );
    return chat;
  }

  /** The first message starts the run, with `input`. A message that the run has taken already is not sent again. */
  async send(message: UserMessage, input: unknown): Promise<void> {
    if (this.log.findTurn(message.id)) return;
    if (listRequests(this.log.latestTurn).some(({ isOpen }) => isOpen) && !this.log.ending)
      throw new EvercrewError(
        'request_open',
        'The last turn waits for a decision. Answer its request, or stop the turn.',
      );
    const data = await toMessageData(this.call, this.#target, message);
    if (!this.#description)
      await startServedRun(this.call, { name: this.#target.flow, input, id: this.run.id, stream: true });
    try {
      this.#isUnconfirmed = !(await this.run.send(this.#target.receive.name, data, { id: message.id })).confirmed;
    } catch (error) {
      if (!hasErrorCode(error, 'message_ignored') || !error.message.endsWith(DUPLICATE_MESSAGE_REASON)) throw error;
    }
  }

  /** Answers requests of the latest turn. One that has been closed meanwhile is passed over, and the stream shows how it ended. */
  async answer(answers: ({ request: string } & CallerDecision)[]): Promise<void> {
    requireRole(this.call.caller, ['decide']);
    const items = listRequests(this.log.latestTurn);
    const decisions = answers.map(({ request: id, ...decision }) => {
      const item = items.find(({ request }) => request.id === id);
      if (!item)
        throw new EvercrewError('unknown_request', `The chat's latest turn has no request ${JSON.stringify(id)}.`);
      return { item, decision };
    });
    for (const { item, decision } of decisions)
      if (item.isOpen) await sendCallerDecision(this.call, this.run.id, item.request, decision);
  }

  /** Yields the updates of a message's turn, up to its end or to a pause. */
  async *follow(messageId: string, tracker: TurnTracker): AsyncGenerator<TurnUpdate> {
    const { client, watcher, signal } = this.call;
    const log = (this.log = new ChatLog(this.#target));
    if (this.#isUnconfirmed) yield { type: 'notice', message: UNCONFIRMED };
    for await (const page of followPartPages(client.context, this.run.id, { signal }, watcher)) {
      for (const part of page ?? []) log.add(part);
      // A request in an early page may be closed in a later one, so only a log that has caught up is compared.
      if (page && !log.ending) continue;
      const turn = log.findTurn(messageId);
      const refusal = log.ending ? (log.ending.error?.message ?? 'The chat has ended.') : log.ignored.get(messageId);
      if (!turn && refusal !== undefined)
        return yield { type: 'end', error: { code: 'message_ignored' satisfies ErrorCode, message: refusal } };
      for (const update of turn ? tracker.listUpdates(turn) : []) {
        yield update;
        if (update.type === 'end' || update.type === 'pause') return;
      }
    }
  }

  /** Whether a client has read the turn to its end. With `mark`, it records that one has. */
  async checkDelivered(message: string, mark?: true): Promise<boolean> {
    const { context } = this.call.client;
    const run = this.#description?.memo ? this.#description : await describeRun(context, this.run.id);
    return (
      run.memo?.store !== undefined && readRunStore(context, run, 'turnDelivered', { run: run.key, message, mark })
    );
  }

  async #readLog(): Promise<void> {
    for await (const page of followPartPages(this.call.client.context, this.run.id, { follow: false }))
      for (const part of page ?? []) this.log.add(part);
  }
}
