import { NativeConnection } from '@temporalio/worker';
import { EvercrewError } from '../plan/failure.js';
import { type ConnectionOverrides, connectionSettings } from '../server/connection.js';
import { findRunningServer } from '../server/embedded.js';
import { homeFolder } from '../server/home.js';

export async function connectWorker(
  options: ConnectionOverrides,
  folder: string,
): Promise<{ connection: NativeConnection; namespace: string }> {
  const { address: given, namespace, connectionOptions } = connectionSettings(options);
  const address = given ?? (await findRunningServer(homeFolder(folder)))?.address;
  if (address === undefined) {
    throw new EvercrewError(
      'no_server',
      'There is no Temporal server to work for. Set TEMPORAL_ADDRESS, or run `evercrew dev`.',
    );
  }
  try {
    return { connection: await NativeConnection.connect({ ...connectionOptions, address }), namespace };
  } catch (cause) {
    const message = `Cannot reach the Temporal server at ${address}. Check that it runs, and check TEMPORAL_ADDRESS.`;
    throw new EvercrewError('server_unreachable', message, { cause });
  }
}
