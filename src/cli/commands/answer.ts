import { type DecideOptions, decide } from '../decide.js';
import type { Session } from '../session.js';

export default function answer(
  session: Session,
  [id, text]: [string, string],
  options: DecideOptions,
): Promise<number> {
  return decide(session, id, { verb: 'answer', answer: text }, options);
}
