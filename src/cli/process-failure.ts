import { EvercrewError } from '../errors.js';
import { describeThrown, findProjectFrame } from './project/describe-thrown.js';

/** Whether an error is shown without its stack. `instanceof` would not do, as a project may load its own Evercrew. */
export function isExpectedError(error: unknown): boolean {
  const { name } = Object(error) as Partial<Error>;
  return name === 'EvercrewError' || name === 'DefinitionError';
}

/**
 * Rejects on an uncaught exception, or when the event loop empties while the command is pending. The project's own code
 * is the likely cause of both, and Node would print only a stack trace for the first and nothing for the second.
 * `stopsCommand` is false while a failure would only end a reload.
 */
export function watchForProcessFailure(stopsCommand: () => boolean = () => true): Promise<never> {
  return new Promise((_resolve, reject) => {
    process.on('uncaughtException', (thrown) => {
      const consequence = stopsCommand() ? ', so the command stops; no run is lost' : '';
      const message = `Nothing caught this error${consequence}: ${describeThrown(thrown)}`;
      reject(findProjectFrame(thrown) ? new EvercrewError('uncaught_error', message) : thrown);
    });
    process.once('beforeExit', () => {
      const message = 'The command waits for a promise that nothing will settle. Look at each "await" in the project.';
      reject(new EvercrewError('stalled', message));
    });
  });
}
