// How much one tenant's flood of runs holds up a run of another tenant.
import assert from 'node:assert/strict';
import { type BenchEnvironment, type Setting, withEnvironments } from '../bench-environment.js';
import { createPrompt } from '../model.js';
import type { Side } from '../side.js';
import { type Line, median } from '../table.js';
import { sample } from './sample.js';

/** The limits of tenant A, and whether the server shares its task queue among the tenants. */
const TRIALS = [
  { limits: { concurrentRuns: 2 }, fairness: true },
  { limits: { concurrentRuns: 2 }, fairness: false },
  { limits: { maxRpm: 10 }, fairness: true },
];

/** A worker that uses less of a core than this has worked off the starts of the flood. */
const SETTLED_CPU_SHARE = 0.1;
const MAX_SETTLE_SECONDS = 300;

export async function measureTenants(setting: Setting): Promise<Line[]> {
  if (!setting.sides.includes('Evercrew')) return [];
  const lines: Line[] = [];
  for (const { limits, fairness } of TRIALS) {
    const title = `${Object.keys(limits).join()}, ${fairness ? 'with' : 'without'} fairness`;
    const options = {
      env: { BENCH_TENANT_LIMITS: JSON.stringify({ A: limits }) },
      dynamicConfig: { 'matching.autoEnableV2': fairness },
    };
    lines.push(...(await withEnvironments(setting, async (open) => measureFlood(await open(options), title))));
  }
  return lines;
}

async function measureFlood(environment: BenchEnvironment, title: string): Promise<Line[]> {
  const runs = environment.quick ? 100 : 500;
  const [worker, client] = await Promise.all([
    environment.addProcess('Evercrew', 'worker', 'worker'),
    environment.addProcess('Evercrew', 'client', 'client'),
  ]);
  const timeB = async () => (await client.ask({ work: 'agent', tenant: 'B', prompt: createPrompt({ calls: 1 }) })).ms;
  const sampleB = async (warm: number) =>
    (await sample(environment, ['Evercrew'], { warm, rounds: 7 }, timeB)).Evercrew ?? [];

  const idle = await sampleB(5);
  const promptOfA = createPrompt({ calls: 1, delayMs: 5000 });
  await client.ask({ work: 'flood', tenant: 'A', runs, prompt: promptOfA });
  const afterStarts = await timeB();
  await awaitSettled(worker);
  const settled = await sampleB(0);
  // Waiting runs cost most when their limit next has room, as that wakes them.
  await environment.model.nextRequest(promptOfA);
  const onWaking = await timeB();
  const { open = 0 } = await client.ask({ work: 'countOpen', tenant: 'A' });
  assert.ok(open >= 0.75 * runs, `Only ${open} of tenant A's ${runs} runs were still open.`);

  const toMultiples = (times: number[]) => ({ Evercrew: times.map((ms) => ms / median(idle)) });
  return [
    { work: `A run of tenant B while nothing else runs (${title}), ms`, samples: { Evercrew: idle } },
    { work: `The same while ${runs} runs of tenant A wait, as a multiple`, samples: toMultiples(settled) },
    { work: 'The same as their limit lets one go on, as a multiple', samples: toMultiples([onWaking]) },
    { work: 'The same right after those were started, as a multiple', samples: toMultiples([afterStarts]) },
  ];
}

async function awaitSettled(worker: Side): Promise<void> {
  for (let second = 0; second < MAX_SETTLE_SECONDS; second++) {
    const { cpuMs, ms } = await worker.ask({ work: 'idle', ms: 1000 });
    if (cpuMs / ms < SETTLED_CPU_SHARE) return;
  }
  throw new Error(`The worker was still busy with tenant A's runs after ${MAX_SETTLE_SECONDS} s.`);
}
