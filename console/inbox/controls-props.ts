import type { RequestDetails } from '../../src/protocol/inbox.js';
import type { Decision } from '../../src/protocol/requests.js';

export type Answer = Pick<Decision, 'decision' | 'comment' | 'args' | 'data'>;

/** What the controls of every kind of request get. */
export interface ControlsProps {
  request: RequestDetails;
  decide: (answer: Answer) => void;
}
