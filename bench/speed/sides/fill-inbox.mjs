// Fills the inbox with copies of one real request, which takes seconds where as many real runs take minutes.
import { randomBytes, randomUUID } from 'node:crypto';
import { resolveCodecs } from '../../../dist/security/encryption/payload-codecs.js';
import { openStore } from '../../../dist/store/store.js';

const TENANTS = 20;

export async function fillInbox(client, place, count) {
  const run = await client.start('waiting');
  const request = await run.nextRequest();
  await run.cancel();
  await run.result();

  const store = await openStore(place.store, { codecs: resolveCodecs({}).storeCodecs });
  const statements = [];
  for (let index = 0; index < count; index++) {
    const id = randomBytes(16).toString('hex').slice(0, request.id.length);
    const entry = { ...request, id, runId: `waiting-${index}`, name: 'waiting', tenant: `tenant-${index % TENANTS}` };
    statements.push(
      await store.inbox.buildPut(randomUUID(), ['default', place.taskQueue], entry),
      ...store.inbox.buildUpdates([{ type: 'request.opened', payload: { request: id }, time: Date.now() }]),
    );
  }
  await store.write(statements);
  store.close();
}
