import { seeRunOff } from '../aftermath.js';
import type { Session } from '../session.js';
import { readJson } from '../values.js';

export default async function send(
  session: Session,
  [id, name, json]: [string, string, string?],
  { messageId }: { messageId?: string },
): Promise<void> {
  const data = json === undefined ? undefined : await readJson('The data', json);
  const { run } = await session.find(id);
  await session.bringWorker();
  const { id: message, confirmed } = await run.send(name, data, { id: messageId });
  session.output.print(confirmed ? { green: 'Sent.' } : { yellow: 'Delivered, but not yet confirmed.' });
  session.output.json({ id, message, confirmed });
  await seeRunOff(session, id);
}
