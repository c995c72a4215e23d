// Runs the blocks of one page in order, from that page's folder.
import { existsSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { project } from 'evercrew';
import { createJiti } from 'jiti';

const jiti = createJiti(import.meta.url, { nativeModules: ['evercrew', 'zod'], interopDefault: false });
const blocks = JSON.parse(process.argv[2]);
const declared = new Map();
let worker;
let served;
let approvers;

function buildProject(definitions) {
  const all = (kind) => definitions.filter((definition) => definition.kind === kind);
  return project({ flows: all('flow'), crews: all('crew'), approvers });
}

async function loadBlock(file) {
  const exported = await jiti.import(`./${file}`);
  if (file === 'context.ts') approvers = exported.approvers;
  const values = Object.values(exported);
  const definitions = values.filter((value) => value?.kind === 'flow' || value?.kind === 'crew');
  // Most mistakes in a flow show only once it is in a project.
  for (const definition of definitions) buildProject([definition]);
  for (const definition of definitions) declared.set(definition.name, definition);
}

async function serveDefinitions() {
  const definitions = [...declared.values()];
  if (served && definitions.every((definition) => served.includes(definition))) return;
  served = definitions;
  await worker?.shutdown();
  const { createWorker } = await import('evercrew/worker');
  worker = await createWorker({ project: buildProject(definitions) });
  void worker.run();
}

async function requireNoFailedRun() {
  const { connect } = await import('evercrew/client');
  const client = await connect();
  for (const { id } of await client.list()) {
    const run = await client.get(id);
    let status;
    while ((status = await run.status()).status === 'running' && status.notices.length === 0) await sleep(100);
    if (status.status === 'failed') throw new Error(`Run ${id} failed: ${status.error.message}`);
  }
}

for (const file of ['definitions.ts', 'context.ts'].filter(existsSync)) await loadBlock(file);
for (const { file, connects } of blocks) {
  console.log(`Running ${file}`);
  if (connects) await serveDefinitions();
  await loadBlock(file);
}
if (worker) await requireNoFailedRun();
// The blocks leave their clients open.
process.exit(0);
