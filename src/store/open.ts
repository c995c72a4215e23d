import { existsSync } from 'node:fs';
import { mkdir } from 'node:fs/promises';
import { dirname, join, resolve } from 'node:path';
import type { PayloadCodec } from '@temporalio/common';
import { EvercrewError } from '../plan/failure.js';
import { homeFolder } from '../server/home.js';
import { Artifacts } from './artifacts.js';
import type { Database } from './database.js';
import { Events } from './events.js';
import { Ledgers } from './ledgers.js';
import { Memories } from './memories.js';
import { Receipts } from './receipts.js';
import { Records } from './records.js';
import { prepare } from './schema.js';
import { Sealer } from './sealing.js';
import { SqliteDatabase } from './sqlite.js';

/** What history should not hold. */
export interface Store {
  /** A run records this, so that a worker on another store cannot mistake missing receipts for work not yet done. */
  id: string;
  artifacts: Artifacts;
  receipts: Receipts;
  records: Records;
  events: Events;
  ledgers: Ledgers;
  memories: Memories;
  write: Database['write'];
  close(): void;
}

/** `EVERCREW_STORE`, else a file in the project's home. */
export function storeLocation(folder: string): string {
  return process.env.EVERCREW_STORE?.trim() || join(homeFolder(folder), 'store.db');
}

export async function openStore(
  location: string,
  { mustExist = false, codecs = [] }: { mustExist?: boolean; codecs?: readonly PayloadCodec[] } = {},
): Promise<Store> {
  if (/^\w[\w+.-]+:\/\//.test(location)) {
    throw new EvercrewError(
      'store_unusable',
      'EVERCREW_STORE is a URL, and this release keeps its store in SQLite. Give a file path.',
    );
  }
  const path = resolve(location);
  if (mustExist && !existsSync(path)) throw new EvercrewError('store_missing', `There is no store at ${path}.`);
  const database = new SqliteDatabase(path);
  const sealer = new Sealer(codecs);
  try {
    await mkdir(dirname(path), { recursive: true, mode: 0o700 });
    const id = await prepare(database, path);
    await sealer.unlock(database, !mustExist);
    return {
      id,
      artifacts: new Artifacts(database, sealer),
      receipts: new Receipts(database, sealer),
      records: new Records(database, sealer),
      events: new Events(database, sealer),
      ledgers: new Ledgers(database),
      memories: new Memories(database, sealer),
      write: (statements, options) => database.write(statements, options),
      close: () => database.close(),
    };
  } catch (cause) {
    database.close();
    if (cause instanceof EvercrewError) throw cause;
    const message = `Cannot open the store at ${path}: ${(cause as Error).message}. Set EVERCREW_STORE to a writable file.`;
    throw new EvercrewError('store_unusable', message, { cause });
  }
}
