// What `dev` and the child process of one version of the project send each other. A version goes through these stages:
//
//   load -> loaded    The child imports the project. It holds no work yet, so it may be killed.
//   serve -> serving  The child starts its worker and its HTTP API.
//   handOver -> handedOver  A newer version serves. The child takes no more work, and exits when its calls have ended.
import type { HttpServerOptions } from '../http-server.js';
import type { ServeOptions } from '../serve.js';
import type { GlobalOptions } from '../session.js';

export interface DevOptions extends GlobalOptions, ServeOptions, Pick<HttpServerOptions, 'key'> {
  httpPort?: number;
  watch?: boolean;
}

/** The loopback ports on which a version listens. `dev` forwards its own ports to them. */
export interface VersionPorts {
  http: number;
  health?: number;
  metrics?: number;
}

/** The values of the variables that a reload must not change. */
export type FixedVariables = Record<string, string | undefined>;

export interface LoadRequest {
  options: DevOptions;
  wantsJson: boolean;
  /** The address at which clients reach the HTTP API. */
  apiUrl: string;
  /** Absent for the first version. */
  reload?: { fixedVariables: FixedVariables; changedFiles: string[] };
}

export type ErrorFields = Partial<Pick<NodeJS.ErrnoException, 'name' | 'code' | 'message' | 'stack'>>;

export type ParentMessage =
  ({ type: 'load' } & LoadRequest) | { type: 'serve' } | { type: 'handOver' } | { type: 'stop' };

export type ChildMessage =
  | { type: 'read'; path: string; stamp: string }
  | { type: 'wrote'; path: string }
  | { type: 'loaded'; fixedVariables: FixedVariables }
  | { type: 'serving'; ports: VersionPorts; names: string[]; token?: string }
  | { type: 'handedOver' }
  | { type: 'failed'; error: ErrorFields };
