import { type DecideOptions, decide } from '../decide.js';
import type { Session } from '../session.js';

export default function approve(session: Session, [id]: [string], options: DecideOptions): Promise<number> {
  return decide(session, id, { verb: 'approve' }, options);
}
