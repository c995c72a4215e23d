// Runs the desk project in the current folder with its real tools, and records the runs.
import { mkdirSync, writeFileSync } from 'node:fs';
import { loadProject, locateProject } from '../../dist/cli/project/load-project.js';
import { testEnvironment } from '../../dist/testing/index.js';

const { client, clock, close } = await testEnvironment(await loadProject(locateProject()), { tools: { notify() {} } });
async function record(run) {
  await run.result();
  writeFileSync(`recordings/${run.id}.json`, JSON.stringify(await run.record()));
}

mkdirSync('recordings');
const [approved, rejected] = await Promise.all(
  ['A7', 'B8'].map((id) => client.start('complaint', { order: id }, { id })),
);
await clock.advance('3d', { timeout: '2m' });
await approved.approve(await approved.nextRequest());
await rejected.reject(await rejected.nextRequest());
const letter = await client.upload(Buffer.from('Dear desk'), { name: 'letter.txt', tenant: 'acme' });
const reader = await client.start('reader', { letter }, { id: 'R1', tenant: 'acme' });
const triage = await client.start('triage', { ticket: 'invoice' }, { id: 'T1' });
await Promise.all([approved, rejected, reader, triage].map(record));
await close();
