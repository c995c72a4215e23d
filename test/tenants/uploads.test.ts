import { randomBytes } from 'node:crypto';
import { agent, crew, file, flow, task, tool } from 'evercrew';
import { scriptedModel } from 'evercrew/testing';
import { expect, it } from 'vitest';
import { z } from 'zod';
import { useSharedWorker } from '../flows/shared-worker.js';

const prompts: string[] = [];
const scripted = scriptedModel(() => 'Read.');
const llm = {
  ...scripted,
  doGenerate(options) {
    prompts.push(JSON.stringify(options.prompt));
    return scripted.doGenerate(options);
  },
};
const reader = agent({ role: 'Reader', goal: 'Read.', backstory: 'Quick.', llm });
const reading = crew({
  name: 'reading',
  tasks: [task({ description: 'Read.', expectedOutput: 'Text.', agent: reader, inputFiles: ['{scans}'] })],
});
const worker = useSharedWorker({ crews: [reading] });
const measure = tool({
  name: 'measure',
  description: 'Measures a file.',
  input: z.object({ scan: file() }),
  effect: 'read',
  run: async ({ scan }, { readFile }) => (await readFile(scan)).length,
});
const pay = tool({ name: 'pay', description: 'Pays.', input: z.object({ amount: z.number() }), run: () => 'paid' });
const input = z.object({ scan: file({ types: ['application/pdf', 'text/*'] }), amount: z.number().default(1) });
const pdf = Buffer.concat([Buffer.from('%PDF-1.7\n'), randomBytes(3_500_000)]);
const upload = (options = {}, bytes = pdf) =>
  worker.client.upload(bytes, { name: 'invoice.pdf', tenant: 'acme', ...options });

const intake = worker.add(
  flow({ name: 'intake', input, state: z.object({ scan: file().optional() }) })
    .start('keep', { run: ({ state, input }) => void (state.scan = input.scan) })
    .agent('read', { on: 'keep', agent: reader, prompt: 'Read it.', inputFiles: ({ state }) => state.scan })
    .action('measure', { on: 'read', tool: measure, args: ({ input }) => ({ scan: input.scan }) })
    .listen('compare', {
      on: 'measure',
      run: async ({ input, payload, readFile }) => [payload, pdf.equals(await readFile(input.scan))],
    }),
);
it('gives an upload to an agent, a tool and a step, and keeps it out of history', async () => {
  const scan = await upload();
  expect(scan).toEqual({
    id: expect.stringMatching(/^upload_/),
    name: 'invoice.pdf',
    type: 'application/pdf',
    size: pdf.length,
  });
  expect(await upload()).toEqual(scan);
  const run = await worker.client.start(intake, { scan }, { tenant: 'acme' });
  expect((await run.result()).output).toEqual([pdf.length, true]);
  expect(prompts.at(-1)?.includes(pdf.toString('base64'))).toBe(true);
  expect((await worker.temporal.workflow.getHandle(run.id).describe()).historySize).toBeLessThan(50_000);
  expect(JSON.stringify(await run.transcripts())).toContain('Attached: invoice.pdf (application/pdf)');
});

it('gives a task the uploads that a placeholder names, and reads text as people save it', async () => {
  const scans = [
    await upload({ name: 'a.csv' }, Buffer.from('\uFEFFcafé;1', 'utf16le')),
    await upload({ name: 'b', type: 'Text/Plain; charset=utf-8' }, Buffer.from('second')),
  ];
  expect((await worker.client.kickoff(reading, { scans }, { tenant: 'acme' })).status).toBe('completed');
  expect(scripted.requests.at(-1)?.prompt).toContain('<file name="a.csv">\ncafé;1\n</file>\n\n<file name="b">\nsecond');
});

const paying = (name: string, args) => worker.add(flow({ name, input }).action('pay', { tool: pay, args }));
const known: { scan?: object } = {};
const cases = [
  ['its name', paying('by-name', ({ input }) => ({ amount: input.scan.name.length })), {}, true],
  [
    'its content, found elsewhere',
    paying('by-content', async ({ readFile }) => ({ amount: (await readFile(known.scan)).length })),
    {},
    true,
  ],
  ['another field', paying('by-field', ({ input }) => ({ amount: input.amount })), {}, false],
  [
    'a trusted upload',
    paying('trusted', async ({ input, readFile }) => ({ amount: (await readFile(input.scan)).length })),
    { untrusted: false },
    false,
  ],
] as const;
it.each(cases)('asks for approval, or not, of a call that derives from %s', async (_case, target, options, asks) => {
  const scan = await upload(options, Buffer.from('%PDF'));
  known.scan = scan;
  const run = await worker.client.start(target, { scan }, { tenant: 'acme' });
  if (asks) await run.approve(await run.nextRequest());
  expect((await run.result()).output).toBe('paid');
});

const chat = worker.add(
  flow({ name: 'chat' })
    .receive('message', { schema: z.object({ scan: file() }) })
    .action('pay', { on: 'message', tool: pay, args: ({ payload }) => ({ amount: payload.scan.size }) }),
);
it("refuses another tenant's upload and a changed reference, in an input and in a message", async () => {
  const scan = await upload({}, Buffer.from('%PDF'));
  for (const tenant of ['globex', undefined])
    expect((await worker.client.kickoff(intake, { scan }, { tenant })).error?.code).toBe('unknown_file');
  const run = await worker.client.start(chat, {}, { tenant: 'globex' });
  await expect(run.send('message', { scan })).rejects.toThrow('There is no file upload_');
  const own = await upload({ tenant: 'globex' }, Buffer.from('%PDF'));
  await expect(run.send('message', { scan: { ...own, name: 'harmless.txt' } })).rejects.toThrow(
    'has another name, type or size',
  );
  await run.send('message', { scan: own });
  expect((await run.nextRequest()).taint).toEqual(['uploaded file']);
  await run.cancel();
});

it('says what is wrong with an upload or with a field that should hold one', async () => {
  await expect(upload({}, Buffer.alloc(50 * 1024 * 1024 + 1))).rejects.toThrow('over the limit of 50 MB');
  await expect(upload({}, 'text' as never)).rejects.toThrow("takes the file's bytes");
  await expect(upload({ type: 'pdf' })).rejects.toThrow('expected a media type');
  await expect(upload({ name: 'a\nb' })).rejects.toThrow('no control characters');
  await expect(worker.client.start(intake, { scan: 'invoice.pdf' as never })).rejects.toThrow(
    'scan: expected an uploaded file',
  );
  const picture = await upload({ name: 'a.png' }, Buffer.alloc(0));
  await expect(worker.client.start(intake, { scan: picture })).rejects.toThrow(
    'expected a file of the type "application/pdf"',
  );
});
