// Removes from the store the runs that Temporal no longer retains. This needs both the server and the store's database.
// A run's receipts keep its effects from repeating, so any doubt keeps the run, and any error stops the pruning.
import type { ClientContext } from '../client/client-context.js';
import { fetchNamespaceId, findOriginsOfNewForks, isRetained } from '../client/retention.js';
import { type ErrorCode, EvercrewError } from '../errors.js';
import { resolveCodecs } from '../security/encryption/payload-codecs.js';
import type { StoredRun } from '../store/pruning.js';
import { openStore, type Store } from '../store/store.js';
import { resolveStoreLocation } from '../store/store-location.js';

export interface PruneOptions {
  /** Keeps runs that are younger than this. */
  olderThanMs?: number;
  /** Also removes runs with a `once` call whose unknown outcome nobody has answered. */
  unknownOutcomes?: boolean;
  dryRun?: boolean;
}

/**
 * Why a run is kept. `elsewhere`: it belongs to another server or namespace. `retained`: Temporal still has it.
 * `undelivered`: a listener has yet to receive its events. `related`: a fork of it, or its own origin, is kept.
 */
export type KeepReason = 'elsewhere' | 'recent' | 'retained' | 'undelivered' | 'unknownOutcome' | 'related';

export interface PruneResult {
  /** The ids of the runs that were removed, or in a dry run would be. */
  removed: string[];
  /** How many runs were kept for each reason. */
  kept: Record<KeepReason, number>;
  /** The ids of the runs that were kept for an unknown outcome. */
  unknownOutcomes: string[];
  /** How many uploads were removed, or in a dry run would be. Absent if none. */
  uploads?: number;
}

/** An upload that no run holds may still be meant for one, such as the next run of a schedule. */
const MIN_UPLOAD_AGE_MS = 30 * 86_400_000;

/** Opens the store that a worker in the client's folder and environment would use. */
export function openOwnStore({ options }: ClientContext): Promise<Store> {
  const { store: location = resolveStoreLocation(options.folder) } = options;
  return openStore(location, { mustExist: true, codecs: resolveCodecs(options).storeCodecs, onOutage: () => {} });
}

export async function pruneRuns(context: ClientContext, options: PruneOptions = {}): Promise<PruneResult> {
  const store = await openOwnStore(context);
  const kept = { elsewhere: 0, recent: 0, retained: 0, undelivered: 0, unknownOutcome: 0, related: 0 };
  const pruned: PruneResult = { removed: [], kept, unknownOutcomes: [] };
  try {
    const namespaceId = await fetchNamespaceId(context);
    const forkOriginsByName = new Map<string, Set<string>>();
    const findReasonToKeep = async (run: StoredRun): Promise<KeepReason | undefined> => {
      // This namespace would answer "not found" for an open run of any other namespace or server.
      if (run.namespace !== namespaceId) return 'elsewhere';
      if (run.ageMs < (options.olderThanMs ?? 0)) return 'recent';
      if (await isRetained(context, run)) return 'retained';
      if (run.undelivered) return 'undelivered';
      if (run.unknownOutcome && !options.unknownOutcomes) return 'unknownOutcome';
      const forkOrigins = forkOriginsByName.get(run.name) ?? (await findOriginsOfNewForks(context, run.name));
      forkOriginsByName.set(run.name, forkOrigins);
      return forkOrigins.has(run.key) ? 'related' : undefined;
    };

    for await (const runs of store.pruning.listRunPages()) {
      const reasons: (KeepReason | undefined)[] = [];
      // The runs are checked one at a time, to stay well under the rate limit that the namespace shares with its workers.
      for (const run of runs) reasons.push(await findReasonToKeep(run));
      // A family is a run and its forks, which share records. If one member is kept, all are.
      const keptFamilies = new Set(runs.filter((_run, index) => reasons[index]).map(({ family }) => family));
      const removable = runs.filter(({ family }) => !keptFamilies.has(family)).map(({ key }) => key);
      const removed = options.dryRun ? removable : await store.pruning.removeRuns(removable);
      for (const [index, { key, id }] of runs.entries()) {
        if (removed.includes(key)) pruned.removed.push(id);
        else kept[reasons[index] ?? 'related']++;
        if (reasons[index] === 'unknownOutcome') pruned.unknownOutcomes.push(id);
      }
    }
    const uploadAgeMs = Math.max(options.olderThanMs ?? 0, MIN_UPLOAD_AGE_MS);
    return { ...pruned, uploads: (await store.pruning.removeUnusedUploads(uploadAgeMs, options.dryRun)) || undefined };
  } catch (cause) {
    const { code = 'prune_failed' satisfies ErrorCode } = cause instanceof EvercrewError ? cause : {};
    const message = `${(cause as Error).message} Pruning stopped, and can be run again.`;
    throw new EvercrewError(code as ErrorCode, message, { cause });
  } finally {
    store.close();
  }
}
