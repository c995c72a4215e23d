import type { ForgetOptions, Memory, MemoryListOptions } from '../../client/memory.js';
import { confirmed } from '../prompts.js';
import type { Session } from '../session.js';
import { badUsage } from '../usage.js';
import { entries, printEntries } from '../views/memory.js';

type Options = MemoryListOptions & ForgetOptions & { yes?: boolean };

export default async function memory(
  session: Session,
  [action, words]: [string, string[]],
  options: Options,
): Promise<void> {
  const { output } = session;
  const { tenant, allTenants, agent, run, kind, id, entity, limit, all } = options;
  if (!['list', 'search', 'forget'].includes(action))
    throw badUsage(`"memory" takes list, search or forget, not ${JSON.stringify(action)}.`);
  if (action !== 'search' && words.length > 0)
    throw badUsage(`"memory ${action}" takes no words. Pick entries with --tenant, --agent, --run, --kind or --id.`);
  if (action === 'forget' && (entity ?? limit) !== undefined)
    throw badUsage('--entity and --limit go with list and search. Forget what they find by --id.');
  if (action !== 'forget' && all) throw badUsage('--all goes with forget. For more entries, raise --limit.');
  if (session.isBlank) {
    throw badUsage(
      `Nothing has run in ${session.place.folder}, so it has no memory. Go to the project's folder, or give --project or TEMPORAL_ADDRESS.`,
    );
  }

  const filter = { tenant, allTenants, agent, run, kind, id };
  const { memory } = (await session.connect()).client;
  let count: number;
  if (action === 'forget') {
    count = await forget(session, memory, { ...filter, all }, options.yes);
  } else {
    const query = { ...filter, entity, limit };
    const found = await (action === 'list' ? memory.list(query) : memory.search(words.join(' '), query));
    output.json(found);
    printEntries(output, found);
    count = found.length;
    if (count === 0) output.note('No entry matches.');
    if (action === 'list' && count === (limit ?? 50)) output.note({ dim: 'There may be more. Raise --limit.' });
  }
  if (count === 0 && tenant === undefined && !allTenants)
    output.note({ dim: 'That covered only runs without a tenant. Add --tenant or --all-tenants for others.' });
}

async function forget(session: Session, memory: Memory, filter: ForgetOptions, yes = false): Promise<number> {
  const agreed = yes || (await confirmed(session, 'Forget every entry that matches? It cannot be undone.'));
  const forgotten = agreed ? await memory.forget(filter) : 0;
  session.output.json({ forgotten });
  session.output.print(`Forgot ${entries(forgotten)}.`);
  return forgotten;
}
