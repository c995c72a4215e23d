import { flow, type RequestAnnouncement, tool } from 'evercrew';
import { expect, it } from 'vitest';
import { z } from 'zod';
import { readPayloads, useSharedWorker } from '../flows/shared-worker.js';
import { eventually } from '../support/harness.js';
import { createPerson } from './people.js';

const [clerk, chief] = [createPerson('clerk', ['finance']), createPerson('chief', ['board'])];
const announced: RequestAnnouncement[] = [];
const worker = useSharedWorker({
  approvers: [clerk.entry, chief.entry],
  onRequest: (announcement) => announced.push(announcement),
});
const waitForAnnouncement = ({ id }, reason?: string) =>
  eventually(() => announced.find((sent) => sent.runId === id && sent.reason === reason));

const createFlows = (name: string, options) => ({
  approval: worker.add(
    flow({ name: `${name}-approval` }).action('pay', {
      tool: tool({ name: 'pay', description: 'Pays.', input: z.object({}), approval: options, run: () => 'paid' }),
    }),
  ),
  feedback: worker.add(
    flow({ name: `${name}-feedback`, labels: ['approve'] })
      .humanFeedback('review', { message: 'Fine?', emit: ['approve'], ...options })
      .end('done', { on: 'approve' }),
  ),
});
const soon = createFlows('soon', {
  roles: ['finance'],
  remindEvery: '300ms',
  escalate: { after: '1s', roles: ['board'] },
});
const later = createFlows('later', { roles: ['finance'], escalate: { after: '1d', roles: ['board'] } });

it.each(['approval', 'feedback'] as const)(
  'reminds of and escalates a request for %s, across continue-as-new',
  async (kind) => {
    const run = await worker.startWithShortHistory(soon[kind], {}, 20);
    const request = await run.nextRequest();
    expect((await waitForAnnouncement(run, 'reminder')).request.id).toBe(request.id);
    expect((await waitForAnnouncement(run, 'escalation')).request.escalatedTo).toEqual(['board']);
    expect((await run.status()).pending[0]?.escalatedTo).toEqual(['board']);
    expect((await worker.client.requests({ role: 'board' })).map(({ id }) => id)).toContain(request.id);
    await run.answer(request, 'approve', chief.signs);
    expect((await run.result()).status).toBe('completed');
    expect(await readPayloads(run, 'request.escalated')).toEqual([{ request: request.id, roles: ['board'] }]);
    const counts = (await readPayloads(run, 'request.reminded')).map(({ count }) => count);
    expect(counts).toEqual([...new Set(counts)].sort((a, b) => a - b));
  },
);

it.each(['approval', 'feedback'] as const)(
  'keeps a request for %s from the escalation roles until it is due',
  async (kind) => {
    const run = await worker.client.start(later[kind], {}, { tenant: 'acme' });
    const { request, tenant } = await waitForAnnouncement(run);
    expect(tenant).toBe('acme');
    expect((await worker.client.requests({ role: 'board' })).map(({ id }) => id)).not.toContain(request.id);
    await expect(run.answer(request, 'approve', chief.signs)).rejects.toThrow('has none of the roles');
    await run.answer(request, 'approve', clerk.signs);
    expect((await run.result()).status).toBe('completed');
  },
);
