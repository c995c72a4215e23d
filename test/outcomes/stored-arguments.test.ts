// Format 1 stored a call's parsed arguments, and nothing about the schema that parsed them.
import { flow, project, tool } from 'evercrew';
import { expect, it } from 'vitest';
import { z } from 'zod';
import { prepareArguments } from '../../dist/activities/tools/prepare-tool-call.js';
import { createSchemaSignature } from '../../dist/activities/tools/schema-signature.js';
import { findArgumentsMismatch } from '../../dist/cli/check/check-open-runs.js';
import { createLocation, openTestStore } from '../store/databases.js';
import { createContext } from './once-call.js';

const dollars = z.object({ dollars: z.number() });

async function parsedBy(input, record, hooks?) {
  const store = await openTestStore(createLocation('SQLite'));
  const context = Object.assign(createContext(store), { loadRunFacts: async () => ({}) });
  await store.records.put('arguments', `${context.call.key}@run/{"dollars":9}`, 'run', record);
  const refund = tool({ name: 'refund', description: 'Refunds.', input, run() {} });
  const request = { args: { value: { dollars: 9 } } };
  const args = await prepareArguments(context, { request, tool: refund, hooks: [hooks], effect: 'once' });
  return args.parse().catch((error) => error.outcome.refused);
}

it.each([
  ['a renamed field', z.object({ cents: z.number() }), { dollars: 9 }],
  ['a renamed field with a default', z.object({ cents: z.number().default(0) }), { dollars: 9 }],
  ['a renamed field among unknown ones', z.looseObject({ cents: z.number().default(0) }), { dollars: 9 }],
  ['a transform that has gone', dollars, { dollars: 900 }],
  ['a changed transform of the object', dollars.transform((args) => ({ amount: args.dollars })), { amount: 900 }],
  [
    'a default that is not allowed any more',
    dollars.extend({ in: z.enum(['EUR']).default('EUR') }),
    { dollars: 9, in: 'USD' },
  ],
])('waits for the earlier schema on %s', async (_change, input, normal) => {
  expect(await parsedBy(input, { normal })).toContain('another version of its input schema');
});

it('goes on though a refinement that looks at the world has stopped accepting the value', async () => {
  const input = z.object({ dollars: z.number().refine(async () => false, 'Already refunded.') });
  expect(await parsedBy(input, { normal: { dollars: 9 } })).toEqual({ dollars: 9 });
});

it('gives a transform only the original value', async () => {
  const seen: number[] = [];
  const input = z.object({
    dollars: z.number().transform((amount) => seen.push(amount) && amount * 100),
    id: z.number().default(Math.random),
  });
  expect(await parsedBy(input, { normal: { dollars: 900, id: 7 } })).toEqual({ dollars: 900, id: 7 });
  expect(new Set(seen)).toEqual(new Set([9]));
});

it('keeps what a hook added, and makes anew what JSON cannot hold', async () => {
  const hooks = { beforeToolCall: ({ args }) => ({ args: { ...args, id: Math.random() } }) };
  const normal = { dollars: 9, id: 7 };
  expect(await parsedBy(dollars.extend({ id: z.number() }), { normal }, hooks)).toEqual(normal);
  const dated = z.object({ dollars: z.number().transform((ms) => new Date(ms)) });
  const record = { normal: { dollars: new Date(9).toISOString() }, given: { dollars: 9 } };
  expect(await parsedBy(dated, record)).toEqual({ dollars: new Date(9) });
});

it('has check --runs apply no transform to arguments that are parsed already', async () => {
  const input = z.object({ dollars: z.number().transform((amount) => amount * 100) });
  const refund = tool({ name: 'refund', description: 'Refunds.', input, run() {} });
  const refunding = flow({ name: 'refunding', input }).action('refund', { tool: refund, args: ({ input }) => input });
  const { catalogue } = project({ flows: [refunding] });
  const normal = { dollars: 900 };
  const signature = { ...createSchemaSignature(input, normal), instance: 'of another process' };
  expect(await findArgumentsMismatch(refund, { normal }, catalogue)).toBeUndefined();
  expect(
    await findArgumentsMismatch(refund, { normal, signature, parsedBy: ['refunding'] }, catalogue),
  ).toBeUndefined();
  expect(await findArgumentsMismatch(refund, { normal: { euros: 900 } }, catalogue)).toContain('does not accept them');
});
