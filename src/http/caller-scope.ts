// What a caller can reach. Whatever lies outside its tenant looks exactly like something that does not exist.

import { describeRun, fetchRunOwner, type RunDescription } from '../client/describe-run.js';
import { Run } from '../client/run-handle.js';
import { hasErrorCode } from '../client/server-errors.js';
import type { Identity } from '../define/options/http-options.js';
import { EvercrewError } from '../errors.js';
import { READER_WORKFLOW_TYPE } from '../protocol/run-types.js';
import { hashKey } from '../security/hash.js';
import type { Role, RouteCall } from './route.js';

type Scoped = Pick<RouteCall, 'client' | 'caller'>;

export function hasRole({ roles }: Identity, role: Role): boolean {
  return roles.includes(role) || roles.includes('admin');
}

export function requireRole(caller: Identity, roles: Role[]): void {
  if (roles.some((role) => hasRole(caller, role))) return;
  throw new EvercrewError('forbidden', `This needs the role ${roles.map((role) => `"${role}"`).join(' or ')}.`);
}

const reachesAllTenants = (caller: Identity): boolean => caller.tenant === undefined && hasRole(caller, 'admin');

/**
 * Temporal has one space of ids for all tenants, so a tenant's chosen ids get a prefix. Every id that the server
 * derives has a tilde, which a chosen id may not have.
 */
export function toRunId({ tenant }: Identity, chosenId: string): string {
  return tenant === undefined ? chosenId : `${hashKey('tenant', tenant).slice(0, 16)}~${chosenId}`;
}

/** Projects on other task queues share the namespace's ids too. Runs are found again by this id, so it must not change. */
export function deriveRunId({ client, caller }: Scoped, kind: 'key' | 'chat', ...parts: string[]): string {
  return `${kind}~${hashKey(JSON.stringify([client.context.taskQueue, caller.tenant ?? '', ...parts]))}`;
}

/** Returns nothing unless the id is that of a run of this project that the caller may reach. */
export async function findReachableRun(
  { client: { context }, caller }: Scoped,
  id: string,
): Promise<RunDescription | undefined> {
  if (Buffer.byteLength(id) > 1000 || /\p{Cc}/u.test(id)) return undefined;
  const run = await describeRun(context, id).catch((error: unknown) => {
    if (!hasErrorCode(error, 'unknown_run')) throw error;
  });
  if (
    !run ||
    run.taskQueue !== context.taskQueue ||
    run.name === READER_WORKFLOW_TYPE ||
    run.description.parentExecution
  )
    return undefined;
  if (reachesAllTenants(caller)) return run;
  const owner = await fetchRunOwner(context, run);
  return owner && owner.tenant === caller.tenant ? run : undefined;
}

/** `id` is a run's id, or the id that the caller's tenant chose for it. */
export async function requireRun(call: Scoped, id: string): Promise<{ run: Run; description: RunDescription }> {
  const candidates = new Set(id.includes('~') ? [id] : [toRunId(call.caller, id), id]);
  for (const candidate of candidates) {
    const description = await findReachableRun(call, candidate);
    if (description) return { run: new Run(call.client.context, candidate), description };
  }
  throw new EvercrewError('unknown_run', `There is no run ${JSON.stringify(id)}.`);
}

/** The tenant that a list is limited to. It is empty for what has no tenant, and absent for everything. */
export function chooseTenant(caller: Identity, requested: string | undefined): string | undefined {
  if (reachesAllTenants(caller)) return requested;
  if (requested === undefined || requested === caller.tenant) return caller.tenant ?? '';
  throw new EvercrewError('forbidden', 'Only an admin who has no tenant may choose one.');
}
