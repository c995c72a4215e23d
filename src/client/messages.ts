import { randomUUID } from 'node:crypto';
import { EvercrewError, quoted } from '../plan/failure.js';
import { clip } from '../plan/json.js';
import { toJson } from '../plan/json-value.js';
import type { Message } from '../plan/requests.js';
import { ALREADY_RECEIVED } from '../plan/requests.js';
import { describeRun } from './execution.js';
import { checkId, checkSize } from './limits.js';
import type { Link } from './link.js';
import { closed, type Delivery, signal, unconfirmed } from './signals.js';
import { queryStatus } from './status.js';

export async function send(
  link: Link,
  id: string,
  name: string,
  given: unknown,
  messageId: string = randomUUID(),
): Promise<Delivery & { id: string }> {
  checkId('The name of a message', name);
  checkId('The id of a message', messageId);
  const data = given === undefined ? undefined : toJson(given, 'data');
  checkSize('data', data);

  const run = await describeRun(link, id);
  if (run.ended) throw closed(id);
  const before = await queryStatus(link, run);
  if (before?.receives && !before.receives.includes(name)) {
    const message = `Run "${id}" has no .receive step ${JSON.stringify(name)}. It has ${quoted(before.receives)}.`;
    throw new EvercrewError('unknown_message', message);
  }
  await signal(link, id, 'send', { name, id: messageId, data } satisfies Message);

  const after = before && (await queryStatus(link, run));
  if (!after) return { id: messageId, ...unconfirmed(link, run, 'message') };
  const verdict = after.signals.findLast((entry) => entry.signal === 'send' && entry.subject === clip(messageId, 100));
  // To a sender who tries again, a message that the run already has is a success.
  if (verdict && !verdict.accepted && verdict.reason !== ALREADY_RECEIVED) {
    throw new EvercrewError('message_ignored', `The run ignored the message: ${verdict.reason}`);
  }
  return { id: messageId, confirmed: true };
}
