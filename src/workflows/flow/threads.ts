import { fail } from '../../plan/failure.js';
import type { FlowPosition } from '../../plan/flow.js';
import { canonical, own } from '../../plan/json.js';
import type { Stored } from '../../plan/stored.js';
import type { Scope } from '../run/scope.js';

/** A thread's transcript as a step found it, and as the step's agent left it. */
export interface Thread {
  name: string;
  before?: Stored;
  after?: Stored;
}

export function takeThread(scope: Scope, { threads }: FlowPosition, name: string | undefined): Thread | undefined {
  return name === undefined ? undefined : scope.note<Thread>('thread', () => ({ name, before: own(threads, name) }));
}

/** Only a step that has succeeded moves its thread on, so a retry opens the same conversation and finds its receipts. */
export function extendThread({ threads }: FlowPosition, { name, before, after }: Thread): void {
  if (canonical(own(threads, name)) !== canonical(before)) {
    fail('state_conflict', `Two steps spoke in the thread "${name}" at once. Run them one after the other.`);
  }
  if (after) threads[name] = after;
}
