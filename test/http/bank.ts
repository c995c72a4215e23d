// A small project for the tests of the HTTP API, and a caller that checks each response against the OpenAPI document.

import { agent, crew, file, flow, type Identity, type ProjectOptions, task, tool } from 'evercrew';
import { scriptedModel } from 'evercrew/testing';
import createClient from 'openapi-fetch';
import { expect, vi } from 'vitest';
import { z } from 'zod';
import { as, type Served } from './served.js';

export const clerk = agent({
  name: 'clerk',
  role: 'Clerk',
  goal: 'Help.',
  backstory: 'Exact.',
  llm: scriptedModel(() => 'Noted.'),
});
const note = { name: 'note', description: 'Write about {topic}.', expectedOutput: 'A line.', agent: clerk };
export const notes = crew({ name: 'notes', tasks: [task(note)] });
export const reviewed = crew({ name: 'reviewed', tasks: [task({ ...note, humanInput: true })] });
export const echo = flow({ name: 'echo', input: z.object({ text: z.string() }) })
  .start('copy', { run: ({ input }) => input.text })
  .end('done', { on: 'copy', output: ({ payload }) => payload });
export const waiter = flow({ name: 'waiter' })
  .receive('go', { schema: z.object({ count: z.number() }) })
  .end('done', { on: 'go', output: ({ payload }) => payload });
export const measure = flow({ name: 'measure', input: z.object({ report: file() }) })
  .start('read', { run: async ({ input, readFile }) => (await readFile(input.report)).length })
  .end('done', { on: 'read', output: ({ payload }) => payload });

export function createPayment(approval: true | { roles: string[]; quorum: number } = true) {
  const input = z.object({ amount: z.number() });
  const wire = tool({ name: 'wire', description: 'Pays.', input, approval, run: () => 'sent' });
  return flow({ name: 'payment', labels: ['refused'] })
    .action('pay', { tool: wire, args: () => ({ amount: 5 }), onRejected: 'refused' })
    .end('paid', { on: 'pay' })
    .end('dropped', { on: 'refused' });
}

export const bank = {
  flows: [echo, waiter, measure, createPayment()],
  crews: [notes, reviewed],
  agents: [clerk],
} satisfies ProjectOptions;

export const ADMIN = { name: 'operator', roles: ['admin'] };

export async function createCaller({ url }: Pick<Served, 'url'>, identity: Identity = ADMIN) {
  const document = await (await fetch(`${url}/openapi.json`)).json();
  const api = createClient({ baseUrl: url, headers: as(identity) });
  api.use({
    async onResponse({ request, response, schemaPath }) {
      const { responses } = document.paths[schemaPath][request.method.toLowerCase()];
      const spec = response.ok ? responses[response.status] : document.components.responses.Error;
      expect(spec, `the status ${response.status} of ${schemaPath}`).toBeDefined();
      const schema = spec.content?.['application/json']?.schema;
      if (schema) z.fromJSONSchema(schema).parse(await response.clone().json());
    },
  });
  async function call(method: string, route: string, { path, query, ...options } = {}) {
    const { data, error, response } = await api.request(method, route, { params: { path, query }, ...options });
    return { status: response.status, body: data ?? error, code: error?.error.code };
  }
  const get = (route: string, options?) => call('GET', route, options);
  const post = (route: string, options?) => call('POST', route, options);
  return {
    get,
    post,
    async start(name: string, fields = {}): Promise<string> {
      const started = await post('/v1/runs', { body: { name, ...fields } });
      expect(started).toMatchObject({ status: 201 });
      return started.body.id;
    },
    result: async (id: string) => (await get('/v1/runs/{id}/result', { path: { id }, query: { wait: 60 } })).body,
    nextRequest: (id: string) =>
      eventually(async () => {
        const { body } = await get('/v1/runs/{id}', { path: { id } });
        expect(body.pending).toHaveLength(1);
        return body.pending[0];
      }),
    decide: (id: string, request, decision = 'approve', fields = {}) =>
      post('/v1/runs/{id}/requests/{request}', {
        path: { id, request: request.id },
        body: { decision, digest: request.digest, ...fields },
      }),
  };
}

export const eventually = <Value>(check: () => Value | Promise<Value>) =>
  vi.waitFor(check, { timeout: 30_000, interval: 100 });

export const parseEvents = (text: string) =>
  [...text.matchAll(/^id: (\d+)\ndata: (.*)$/gm)].map(([, id, data]) => ({ ...JSON.parse(data), frameId: Number(id) }));
