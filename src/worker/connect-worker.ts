// Opens a worker's connection to the configured Temporal server, or else to an embedded one that is already running.
import type { AsyncLocalStorage } from 'node:async_hooks';
import { NativeConnection } from '@temporalio/worker';
import { EvercrewError } from '../errors.js';
import { type ConnectionOverrides, resolveConnectionSettings } from '../temporal/connection-settings.js';
import { diagnoseConnection } from '../temporal/diagnose-connection.js';
import { resolveHomeFolder } from '../temporal/home-folder.js';

const GRPC_NOT_FOUND = 5;
const NAMESPACE_CHECK_TIMEOUT_MS = 10_000;

/** Also describes the namespace, so that a missing namespace or a denied key fails the start and not the first poll. */
export async function connectWorker(
  options: ConnectionOverrides,
  folder: string,
): Promise<{ connection: NativeConnection; namespace: string; namespaceId: string | undefined }> {
  const { address: configuredAddress, namespace, connectionOptions } = resolveConnectionSettings(options);
  const address = configuredAddress ?? (await findEmbeddedAddress(folder));
  if (address === undefined) {
    throw new EvercrewError(
      'no_server',
      'There is no Temporal server to work for. Set TEMPORAL_ADDRESS, or run `evercrew dev`.',
    );
  }
  let connection: NativeConnection | undefined;
  try {
    connection = await NativeConnection.connect({ ...connectionOptions, address });
    const namespaceId = await checkNamespace(connection, namespace, NAMESPACE_CHECK_TIMEOUT_MS);
    return { connection, namespace, namespaceId };
  } catch (cause) {
    if (connection) await closeConnection(connection);
    if ((cause as { code?: unknown }).code === GRPC_NOT_FOUND) {
      const message = `The server at ${address} has no namespace "${namespace}". Create it, or mend TEMPORAL_NAMESPACE.`;
      throw new EvercrewError('unknown_namespace', message, { cause });
    }
    const message = `Cannot reach the Temporal server at ${address}. Check that it runs, and check TEMPORAL_ADDRESS.`;
    throw (
      (await diagnoseConnection(connectionOptions, cause)) ??
      new EvercrewError('server_unreachable', message, { cause })
    );
  }
}

/** The import is lazy because it loads SQLite's native module, for file locks. A production worker may need none. */
async function findEmbeddedAddress(folder: string): Promise<string | undefined> {
  const { findRunningServer } = await import('../temporal/embedded/shared-server.js');
  return (await findRunningServer(resolveHomeFolder(folder)))?.address;
}

/**
 * The SDK leaves the connection's AsyncLocalStorage enabled. Before Node 24 each one slows every promise of the process
 * for good, so a test suite that starts a hundred workers would end many times slower than it began.
 */
export async function closeConnection(connection: NativeConnection): Promise<void> {
  await connection.close();
  (Reflect.get(connection, 'callContextStorage') as AsyncLocalStorage<unknown>).disable();
}

/** Rejects unless the server describes the namespace in time. Returns the id of the namespace. */
export async function checkNamespace(
  connection: NativeConnection,
  namespace: string,
  timeoutMs: number,
): Promise<string | undefined> {
  const describe = () => connection.workflowService.describeNamespace({ namespace });
  return (await connection.withDeadline(Date.now() + timeoutMs, describe)).namespaceInfo?.id || undefined;
}
