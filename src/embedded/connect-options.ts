// The options of `connect()`, as types for the compiler and as schemas for the check at run time.
import type { ClientInterceptors } from '@temporalio/client';
import type { Logger } from '@temporalio/common';
import { z } from 'zod';
import { is, type OptionSchemas } from '../define/options/check-options.js';
import type { Project } from '../define/project.js';
import type { EncryptionOptions } from '../security/encryption/payload-codecs.js';
import type { ConnectionOverrides } from '../temporal/connection-settings.js';
import type { WorkerOptions } from '../worker.js';

/** The options of `connect()`. */
export interface ConnectOptions extends ConnectionOverrides, EncryptionOptions {
  /** `host:port` of a Temporal server. Default: `TEMPORAL_ADDRESS`, else the embedded server. */
  address?: string;
  /** The task queue on which runs start, and whose runs and schedules are listed. Default: `evercrew`. */
  taskQueue?: string;
  /** An approver's private key, in PEM form, which signs this client's decisions. */
  approverKey?: string;
  /** The workers' store, which the client reads directly if it can. Default: `EVERCREW_STORE`, else the one in `.evercrew`. */
  store?: string;
  /** Lets the client check the input of a run that is started by name. With no address, the client also starts the embedded server and a worker. */
  project?: Project;
  /** The project's folder, which holds `.evercrew`. Default: the current folder. */
  folder?: string;
  /** Overrides every agent's model in the runs that this client starts. */
  model?: string;
  /** Receives a message when a call is slow or a run is blocked. Without it, `logger` does. Default: writes a line to stderr. */
  onProgress?: (message: string) => void;
  /** Temporal's client interceptors. They see every workflow and schedule call, including Evercrew's own queries and reads. */
  interceptors?: ClientInterceptors;
  /** A Temporal logger. It gets this client's progress messages as warnings, and is the default of `worker.logger`. */
  logger?: Logger;
  /** Options for the worker that the client starts for `project`. A client that starts no worker ignores them. */
  worker?: Pick<
    WorkerOptions,
    'interceptors' | 'logger' | 'workerDeploymentOptions' | 'livenessTimeout' | 'stallTimeout' | 'heartbeatTimeout'
  >;
}

const loggerSchema = z.object({
  log: is.function,
  trace: is.function,
  debug: is.function,
  info: is.function,
  warn: is.function,
  error: is.function,
});

/** The options that `connect()` and `testEnvironment()` have in common. */
export const sharedOptionSchemas: OptionSchemas = {
  address: is.text,
  namespace: is.text,
  dataConverter: z.object({}),
  encryptionKeys: z.array(z.string()),
  approverKey: is.text,
  folder: is.text,
  model: is.text,
  onProgress: is.function,
  interceptors: z.object({}),
  logger: loggerSchema,
  // `createWorker` checks the values.
  worker: z
    .strictObject({
      interceptors: z.unknown(),
      logger: z.unknown(),
      workerDeploymentOptions: z.unknown(),
      livenessTimeout: z.unknown(),
      stallTimeout: z.unknown(),
      heartbeatTimeout: z.unknown(),
    })
    .partial(),
};

export const connectOptionSchemas: OptionSchemas = {
  ...sharedOptionSchemas,
  taskQueue: is.text,
  store: is.text,
  project: is.definition('project'),
  apiKey: is.text,
  tls: z.union([is.flag, z.object({})]),
};
