import { flow, project, tool } from 'evercrew';
import { z } from 'zod';

const input = z.object({ order: z.string() });
const post = async (path, order, key?, signal?) =>
  (await fetch(process.env.SERVICE + path, { method: 'POST', body: JSON.stringify({ order, key }), signal })).json();
const run = ({ order }, { idempotencyKey, signal }) => post('/pay', order, idempotencyKey, signal);
const reconcile = async ({ order }) => ({ happened: await post('/find', order), result: `found ${order}` });

const paying = (name, options) =>
  flow({ name, input })
    .action('pay', {
      tool: tool({ name, description: 'Pays.', input, run, ...options }),
      args: ({ input }) => ({ ...input }),
    })
    .end('paid', { on: 'pay', output: ({ payload }) => payload });

export default project({
  flows: [
    paying('read', { effect: 'read' }),
    paying('idempotent', { effect: 'idempotent' }),
    paying('once', {}),
    paying('reconciled', { reconcile }),
    paying('deadline', { reconcile, serviceDeadline: '1s' }),
    paying('keyed', { key: ({ order }) => order }),
    paying('keyAdded', process.env.NEXT ? { key: ({ order }) => order } : {}),
    paying('keyRemoved', process.env.NEXT ? {} : { key: ({ order }) => order }),
    paying('loosened', { effect: process.env.NEXT ? 'idempotent' : 'once' }),
    paying('tightened', { effect: process.env.NEXT ? 'once' : 'idempotent' }),
    flow({ name: 'step', input }).start('pay', { effect: 'once', run: (context) => run(context.input, context) }),
  ],
});
