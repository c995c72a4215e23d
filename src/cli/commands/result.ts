import { follow } from '../follow.js';
import type { Session } from '../session.js';
import { present } from '../views/result.js';

export default async function result(session: Session, [id]: [string]): Promise<number> {
  const { run } = await session.find(id);
  return present(session.output, await follow(session, run, { since: performance.timeOrigin }));
}
