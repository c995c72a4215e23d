// One worker of the chaos suite, in a process of its own.
import { randomUUID } from 'node:crypto';
import { createWorker } from 'evercrew/worker';
import { createJiti } from 'jiti';
import { Receipts } from '../../dist/store/receipts.js';

const { withoutReceipts, ...place } = JSON.parse(process.argv[2]);

if (withoutReceipts) {
  // Every claim gets a key of its own, so no call ever finds the receipt of an earlier start.
  const { claim } = Receipts.prototype;
  Receipts.prototype.claim = function (wanted) {
    return claim.call(this, Object.assign(wanted, { key: randomUUID() }));
  };
}

// The service tells workers apart by their key.
process.env.OPENAI_API_KEY = String(process.pid);
process.on('disconnect', () => process.exit(1));
const project = await createJiti(import.meta.url).import('./project.ts', { default: true });
const worker = await createWorker({ project, ...place });
process.send('ready');
await worker.run();
