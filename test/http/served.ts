// Serves a project's HTTP API on a loopback port, with a real server, store and worker behind it.

import { type Identity, type ProjectOptions, project } from 'evercrew';
import { createHandler, type HandlerOptions } from 'evercrew/http';
import { testEnvironment } from 'evercrew/testing';
import { inject } from 'vitest';
import { listen } from './listen.js';

/** The tests' authenticator believes whatever this header says. */
export const as = (identity: Identity) => ({ 'x-identity': JSON.stringify(identity) });

const believeHeader = ({ headers }: Request) => JSON.parse(headers.get('x-identity') ?? 'null') ?? undefined;

export async function serve(options: ProjectOptions, handlerOptions: Partial<HandlerOptions> = {}) {
  const served = project({ ...options, http: { authenticate: believeHeader, ...options.http } });
  const environment = await testEnvironment(served, { address: inject('temporalAddress') });
  const handler = createHandler({ client: environment.client, project: served, ...handlerOptions });
  const server = await listen(handler);
  return {
    ...environment,
    ...server,
    project: served,
    handler,
    async close() {
      server.close();
      await environment.close();
    },
  };
}

export type Served = Awaited<ReturnType<typeof serve>>;
