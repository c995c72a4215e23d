import { createWorker } from 'evercrew/worker';
import { createJiti } from 'jiti';

const [config, place] = process.argv.slice(2);
const project = await createJiti(import.meta.url).import(config, { default: true });
const worker = await createWorker({ project, ...JSON.parse(place) });
process.on('SIGTERM', () => void worker.shutdown());
// The test that started it is gone.
process.on('disconnect', () => process.exit(1));
process.send('ready');
await worker.run();
process.exit(0);
