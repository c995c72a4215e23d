// Passes a parent's halt and drain on to a running child workflow, as signals.

import { type CancellationScope, condition } from '@temporalio/workflow';
import { type ParentMessage, signalWorkflow } from '../signals/child-signals.js';
import type { Scope } from './scope.js';

/** Signals the child when the scope is halted, and at each drain, until `forwarding` is cancelled. */
export function forwardHaltAndDrain(
  { workflow: run, location }: Scope,
  childId: string,
  forwarding: CancellationScope,
): void {
  const runWhen = (isDue: () => boolean, action: () => void): void => {
    forwarding.run(() => condition(isDue)).then(action, () => {});
  };
  const signalChild = (message: ParentMessage): void => signalWorkflow(run, childId, message);
  // A child may refuse to be suspended, and is then asked again at the next drain.
  const forwardDrain = (): void =>
    runWhen(
      () => run.drainGate.isClosed,
      () => {
        signalChild({ park: true });
        runWhen(() => !run.drainGate.isClosed, forwardDrain);
      },
    );
  runWhen(
    () => location.halt.raised,
    () => signalChild({ halt: true }),
  );
  forwardDrain();
}
