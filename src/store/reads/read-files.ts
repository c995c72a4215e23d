import type { StoreReads } from '../../protocol/store-reads.js';
import type { Store } from '../store.js';

/** Returns the texts of a run's output files, by path. */
export async function readOutputFiles(
  { records, artifacts }: Store,
  { run }: StoreReads['files'][0],
): Promise<Record<string, string>> {
  const files = await records.list('file', run);
  return Object.fromEntries(
    await Promise.all(files.map(async ({ path, text }) => [path, await artifacts.fetchText(text)] as const)),
  );
}
