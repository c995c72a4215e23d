import { client } from './connected.js';

export const run = await client.start('research', { topic: 'tides' });
await run.result();
