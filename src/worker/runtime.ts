import { DefaultLogger, type LogEntry, makeTelemetryFilterString, Runtime } from '@temporalio/worker';

/** A run's own failure is reported in its result, so the SDK's warning about it would only add a stack trace. */
const REPORTED_ELSEWHERE = /^Workflow failed$/;

function log({ level, message, meta }: LogEntry): void {
  if (REPORTED_ELSEWHERE.test(message)) return;
  const error: unknown = meta?.error;
  console.error(`temporal ${level.toLowerCase()}: ${message}${error instanceof Error ? `: ${error.message}` : ''}`);
}

/** Quietens the SDK and leaves signals to the program, unless the program has set up Temporal's runtime itself. */
export function installRuntime(): void {
  try {
    Runtime.install({
      logger: new DefaultLogger('WARN', log),
      telemetryOptions: {
        logging: { filter: makeTelemetryFilterString({ core: 'ERROR', other: 'ERROR' }), forward: {} },
      },
      shutdownSignals: [],
    });
  } catch (error) {
    if (!(error instanceof Error && error.name === 'IllegalStateError')) throw error;
  }
}
