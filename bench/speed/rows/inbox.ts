// How long a client takes to list open requests when there are many.
import { createEncryptionKey } from 'evercrew/client';
import { type Setting, withEnvironments } from '../bench-environment.js';
import type { Line } from '../table.js';
import { sample } from './sample.js';

const PAGE_SIZE = 100;

export async function measureInbox(setting: Setting): Promise<Line[]> {
  if (!setting.sides.includes('Evercrew')) return [];
  const requests = setting.quick ? 1000 : 10_000;
  const lines: Line[] = [];
  for (const isEncrypted of [false, true]) {
    await withEnvironments(setting, async (open) => {
      const { ask } = await open({ env: isEncrypted ? { EVERCREW_ENCRYPTION_KEYS: createEncryptionKey() } : {} });
      await ask('Evercrew', { work: 'fillInbox', requests });
      for (const limit of [PAGE_SIZE, requests]) {
        const list = async () => (await ask('client', { work: 'listInbox', limit })).ms;
        const listed = `${limit.toLocaleString('en')} of ${requests.toLocaleString('en')} open requests`;
        lines.push({
          work: `Listing ${listed}${isEncrypted ? ', encrypted' : ''}, ms`,
          samples: await sample(setting, ['Evercrew'], { warm: 1, rounds: 7 }, list),
        });
      }
    });
  }
  return lines;
}
