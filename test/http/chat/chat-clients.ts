// The class behind `useChat`, from both versions of the AI SDK, with its state in a plain object in place of React's.

import * as ai6 from 'ai6';
import * as ai7 from 'ai7';

export const SDKS = { 6: ai6, 7: ai7 as unknown as typeof ai6 };

export function openChat(
  version: 6 | 7,
  api: string,
  headers: Record<string, string>,
  { id, messages = [] }: { id?: string; messages?: ai6.UIMessage[] } = {},
) {
  const sdk = SDKS[version];
  const state: ai6.ChatState<ai6.UIMessage> = {
    status: 'ready',
    error: undefined,
    messages,
    pushMessage(message) {
      this.messages = [...this.messages, structuredClone(message)];
    },
    popMessage() {
      this.messages = this.messages.slice(0, -1);
    },
    replaceMessage(index, message) {
      this.messages = this.messages.with(index, structuredClone(message));
    },
    snapshot: (value) => structuredClone(value),
  };
  class Chat extends sdk.AbstractChat<ai6.UIMessage> {}
  const transport = new sdk.DefaultChatTransport({ api, headers });
  return new Chat({
    id,
    state,
    transport,
    sendAutomaticallyWhen: sdk.lastAssistantMessageIsCompleteWithApprovalResponses,
  });
}

export type TestChat = ReturnType<typeof openChat>;

/** What a page would show, one line for each part. */
export function show(messages: ai6.UIMessage[]) {
  return messages.flatMap(({ role, parts }) =>
    parts.flatMap((part) => {
      if (part.type === 'text') return `${role}: ${part.text}`;
      if (!ai6.isToolUIPart(part)) return [];
      return `${part.type} ${JSON.stringify(part.input)} ${part.state}${part.output === undefined ? '' : ` ${JSON.stringify(part.output)}`}`;
    }),
  );
}

export const listApprovalIds = (chat: TestChat) =>
  chat.lastMessage!.parts.flatMap((part) =>
    ai6.isToolUIPart(part) && part.state === 'approval-requested' ? part.approval.id : [],
  );
