import { z } from 'zod';
import { checkOptions, is, type Shape } from '../define/options.js';
import { Client } from './client.js';
import { type ConnectOptions, Link } from './link.js';

/** The options that `testEnvironment` takes too. */
export const clientShape: Shape = {
  address: is.text,
  namespace: is.text,
  dataConverter: z.object({}),
  encryptionKeys: z.array(z.string()),
  approverKey: is.text,
  folder: is.text,
  model: is.text,
  onProgress: is.function,
};

/** Connects to the server at `address`, else to the embedded server, which `project` lets it start. */
export async function connect(options: ConnectOptions = {}): Promise<Client> {
  checkOptions(
    'connect',
    options,
    {},
    {
      ...clientShape,
      taskQueue: is.text,
      store: is.text,
      project: is.made('project'),
      apiKey: is.text,
      tls: z.union([is.flag, z.object({})]),
    },
  );
  const { project } = options;
  const link = await Link.open(options, project !== undefined);
  try {
    if (link.embedded && project) await link.worker.standIn(async () => project);
  } catch (error) {
    await link.close();
    throw error;
  }
  return new Client(link);
}
