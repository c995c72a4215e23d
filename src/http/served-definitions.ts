// What a project offers over HTTP: only what it lists itself. A crew or sub-flow that is merely a step of a flow cannot
// be started, since that would skip the flow's own checks and requests.

import { hasErrorCode } from '../client/server-errors.js';
import { prepareStart, startRun } from '../client/start-run.js';
import type { CatalogueEntry, Runnable } from '../define/compile/catalogue.js';
import { listRequiredCrewInputs } from '../define/crew-definition.js';
import { DEFAULT_WEBHOOK_EVENTS, findAllowingWebhook } from '../define/options/webhook-options.js';
import type { Project } from '../define/project.js';
import { toJsonSchema } from '../define/schema/zod-schemas.js';
import { precheckInput } from '../define/validate-run-input.js';
import { EvercrewError } from '../errors.js';
import type { JsonObject } from '../json/json.js';
import type { RunWebhook } from '../protocol/run-types.js';
import { quoteNames } from '../text.js';
import { deriveRunId, findReachableRun, toRunId } from './caller-scope.js';
import type { RouteCall } from './route.js';

export const IDEMPOTENCY_HEADER = {
  'Idempotency-Key': 'The same key gives the same run. An id in the body takes precedence.',
};

export function listServed({ flows = [], crews = [], agents = [] }: Project): Runnable[] {
  return [...new Set([...flows, ...crews, ...agents])];
}

export function requireServed(project: Project, name: string): Runnable {
  const served = listServed(project);
  const found = served.find((definition) => definition.name === name);
  if (found) return found;
  const names = quoteNames(served.map((definition) => definition.name));
  throw new EvercrewError(
    'unknown_name',
    `The project serves nothing named ${JSON.stringify(name)}. It serves ${names}.`,
  );
}

export const getEntry = ({ catalogue }: Project, name: string): CatalogueEntry => catalogue.get(name) as CatalogueEntry;

export function describeInput({ kind, definition }: CatalogueEntry): JsonObject {
  if (kind === 'flow') return definition.input ? toJsonSchema(definition.input) : { type: 'object' };
  const required = listRequiredCrewInputs(definition);
  return { type: 'object', required, properties: Object.fromEntries(required.map((name) => [name, {}])) };
}

/** Returns the id that the caller has asked for, in its body or through an idempotency key. */
export function chooseRunId(call: RouteCall, id: string | undefined): string | undefined {
  if (id !== undefined) return toRunId(call.caller, id);
  const key = call.request.headers.get('idempotency-key');
  return key ? deriveRunId(call, 'key', key) : undefined;
}

export interface ServedStart {
  name: string;
  input: unknown;
  id: string | undefined;
  stream?: boolean;
  webhooks?: RunWebhook[];
}

/** Starts a run for the caller's tenant, and returns its id. */
export async function startServedRun(
  call: RouteCall,
  { name, input, id, stream, webhooks = [] }: ServedStart,
): Promise<string> {
  const { project, caller } = call;
  const { context } = call.client;
  for (const webhook of webhooks) requireDeliverable(project, webhook);
  const prepared = await prepareStart(context, name, input, { tenant: caller.tenant, stream });
  // A client that was connected without the project has checked nothing.
  if (!context.options.project)
    await precheckInput(getEntry(project, name), prepared.input, project.hooks?.beforeKickoff !== undefined);
  const start = { ...prepared.start, webhooks: webhooks.length > 0 ? webhooks : undefined };
  if (id === undefined) return startRun(context, { ...prepared, start }, undefined);
  const conflict = await startRun(context, { ...prepared, start }, id).then(
    () => undefined,
    (error: unknown) => {
      if (!hasErrorCode(error, 'id_in_use')) throw error;
      return error;
    },
  );
  // The id may be that of a run on another task queue or of another tenant, which is neither described nor returned.
  if (!(await findReachableRun(call, id))) throw new EvercrewError('id_in_use', 'The id is in use. Choose another.');
  if (conflict) throw conflict;
  return id;
}

function requireDeliverable(project: Project, { url, events }: RunWebhook): void {
  const entry = findAllowingWebhook(project.webhooks, url);
  if (!entry)
    throw new EvercrewError(
      'webhook_not_allowed',
      `No "allow" in the project's webhooks covers ${JSON.stringify(url)}.`,
    );
  if (!events || (entry.events ?? DEFAULT_WEBHOOK_EVENTS).some((type) => events.includes(type))) return;
  const message = `${JSON.stringify(url)} would get nothing. The project's entry for it must list one of the events ${quoteNames(events)}.`;
  throw new EvercrewError('webhook_not_allowed', message);
}
