import { Context } from '@temporalio/activity';

const DEADLINE_MS = 5000;

const known = new WeakMap<object, Promise<string | undefined>>();

/**
 * The id of the namespace that this activity works for, asked once for each `worker`. Its name would not do, as every
 * server has a "default". A run goes on without it, and is then never pruned.
 */
export function namespaceId(worker: object): Promise<string | undefined> {
  const id = known.get(worker) ?? ask().catch(() => void known.delete(worker));
  known.set(worker, id);
  return id;
}

async function ask(): Promise<string | undefined> {
  const { client } = Context.current();
  const { namespaceInfo } = await client.withDeadline(Date.now() + DEADLINE_MS, () =>
    client.workflowService.describeNamespace({ namespace: client.options.namespace }),
  );
  return namespaceInfo?.id || undefined;
}
