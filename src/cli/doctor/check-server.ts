import { formatWorkerCommand } from '../../client/blockers.js';
import type { ClientContext } from '../../client/client-context.js';
import { openClientContext } from '../../embedded/connect.js';
import { findMissingAttributes, formatRegisterCommand } from '../../temporal/attribute-check.js';
import { findRunningServer } from '../../temporal/embedded/shared-server.js';
import { findTemporalCli } from '../../temporal/embedded/temporal-cli.js';
import { formatCount } from '../../text.js';
import type { Session } from '../session.js';
import { createDiagnostic, type Diagnostic, toFailedDiagnostic } from './diagnostic.js';

const WORKFLOW_TASK_QUEUE_TYPE = 1;
/** A live worker starts a new long poll at least once a minute, but the server lists a dead worker for five minutes. */
const MAX_POLL_AGE_SECONDS = 75;
const SHORT_RETENTION_DAYS = 7;

/** Checks the Temporal server, its namespace, its search attributes and its workers. Never starts a server. */
export async function checkServer(session: Session): Promise<Diagnostic[]> {
  let context: ClientContext;
  try {
    if (session.usesEmbeddedServer && !(await findRunningServer(session.home))) return [await checkBinary()];
    context = await openClientContext({ folder: session.location.folder, taskQueue: session.options.taskQueue });
  } catch (error) {
    return [toFailedDiagnostic('server', error)];
  }
  try {
    const { address } = context.options;
    const server = createDiagnostic(
      'server',
      'ok',
      `${context.embeddedServer ? 'The embedded server' : 'Temporal'} answers at ${address}.`,
    );
    const namespace = await checkNamespaceRetention(context).catch((error: unknown) =>
      toFailedDiagnostic('namespace', error),
    );
    if (namespace.status === 'failed') return [server, namespace];
    return [
      server,
      namespace,
      await checkAttributes(context).catch((error: unknown) => toFailedDiagnostic('attributes', error)),
      await checkWorkers(context).catch((error: unknown) => toFailedDiagnostic('worker', error)),
    ];
  } finally {
    await context.close();
  }
}

async function checkBinary(): Promise<Diagnostic> {
  const binary = await findTemporalCli();
  if (binary)
    return createDiagnostic('server', 'ok', `Commands start the embedded server, and a worker, as needed (${binary}).`);
  return createDiagnostic(
    'server',
    'warning',
    'The Temporal CLI, which holds the embedded server, is not installed. The first run tries to install it.',
    'Without a network, put "temporal" on PATH or in TEMPORAL_CLI_PATH, or set TEMPORAL_ADDRESS.',
  );
}

async function checkNamespaceRetention(context: ClientContext): Promise<Diagnostic> {
  const { namespace } = context.options;
  // The count is not needed. Unlike `describeNamespace`, this call reports a missing namespace by name.
  await context.callServer(() => context.temporal.workflow.count(`WorkflowId = ''`));
  const { config } = await context.callServer(() => context.temporal.workflowService.describeNamespace({ namespace }));
  const days = Math.floor(Number(config?.workflowExecutionRetentionTtl?.seconds ?? 0) / 86_400);
  const message = `"${namespace}" keeps closed runs for ${formatCount(days, 'day')}.`;
  if (days >= SHORT_RETENTION_DAYS) return createDiagnostic('namespace', 'ok', message);
  return createDiagnostic(
    'namespace',
    'warning',
    `${message} After that, starting a used id makes a second run.`,
    `temporal operator namespace update --namespace ${namespace} --retention 90d`,
  );
}

async function checkAttributes(context: ClientContext): Promise<Diagnostic> {
  const { namespace } = context.options;
  const missing = await context.callServer(() => findMissingAttributes(context.connection, namespace));
  if (missing.length === 0) return createDiagnostic('attributes', 'ok', 'The search attributes are registered.');
  const message = `${missing.join(', ')}: missing, or of another type. Runs work, but the Web UI cannot filter them and "list" is slower.`;
  return createDiagnostic('attributes', 'warning', message, formatRegisterCommand(namespace));
}

async function checkWorkers(context: ClientContext): Promise<Diagnostic> {
  const { taskQueue: name, embeddedServer } = context;
  const request = {
    namespace: context.options.namespace,
    taskQueue: { name },
    taskQueueType: WORKFLOW_TASK_QUEUE_TYPE,
  };
  const { pollers } = await context.callServer(() => context.temporal.workflowService.describeTaskQueue(request));
  const ages = pollers.map(({ lastAccessTime }) => Date.now() / 1000 - Number(lastAccessTime?.seconds ?? 0));
  const recent = ages.filter((age) => age < MAX_POLL_AGE_SECONDS).length;
  const polled = `polled task queue "${name}" in the last ${MAX_POLL_AGE_SECONDS} seconds`;
  if (recent > 0) return createDiagnostic('worker', 'ok', `${formatCount(recent, 'worker')} ${polled}.`);
  // On the embedded server this is only a warning, because commands start a worker of their own there.
  const remedy = `Start one with ${formatWorkerCommand(context, name)}.`;
  return createDiagnostic(
    'worker',
    embeddedServer ? 'warning' : 'failed',
    `No worker has ${polled}, so runs stand still.`,
    remedy,
  );
}
