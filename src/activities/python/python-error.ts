import type { PythonError } from '../../protocol/program-log.js';
import { truncate } from '../../text.js';
import { reportExchange } from '../outcomes/network-hooks.js';
import { classifyHttpExchange } from '../outcomes/traffic.js';
import type { Reply } from './python-messages.js';

/** Rebuilds an exception and its causes as errors, with the fields that `error-evidence.ts` reads. */
export function toError({ chain, traceback, noEffect }: PythonError): Error {
  // What lies beneath a connection that was never made, such as a timeout, does not put the call in doubt.
  const neverSentAt = chain.findIndex(({ isNeverSent }) => isNeverSent);
  let error: Error | undefined;
  for (const link of chain.slice(0, neverSentAt < 0 ? undefined : neverSentAt + 1).reverse()) {
    error = Object.assign(new Error(truncate(link.message, 2000), { cause: error }), {
      name: link.name,
      code: link.code ?? undefined,
      status: link.status ?? undefined,
      killed: link.wasKilled,
      ...(link.smtpCode !== null && { responseCode: link.smtpCode, response: link.message }),
      ...(link.isNeverSent && { reason: 'connection refused' }),
    });
  }
  return Object.assign(error as Error, { traceback, noEffect });
}

/** Adds a tool's HTTP requests to the traffic of the call that this code runs in. */
export function reportExchanges({ exchanges = [] }: Reply): void {
  for (const facts of exchanges)
    reportExchange({ label: `${facts.method} ${facts.host}`, state: () => classifyHttpExchange(facts) });
}
