// The project of office.slow.test.ts. A step or an undo fails while a file of its name lies in the working folder.
import { existsSync } from 'node:fs';
import { agent, file, flow, NoEffectError, project, tool } from 'evercrew';
import { scriptedModel } from 'evercrew/testing';
import { z } from 'zod';

function failIfBroken(name: string) {
  if (existsSync(`${name}.broken`)) throw new NoEffectError(`The ${name} is down.`);
}

const pay = tool({
  name: 'pay',
  description: 'Pays.',
  input: z.object({ to: z.string(), amount: z.number() }),
  approval: { editable: ['amount'] },
  run: ({ amount }) => amount,
  undo: () => failIfBroken('bank'),
});

const payment = flow({ name: 'payment' })
  .action('pay', { tool: pay, args: () => ({ to: 'supplier', amount: 900 }) })
  .listen('post', { on: 'pay', run: () => failIfBroken('ledger') })
  .receive('scans', { on: 'post', schema: z.object({ note: z.string(), pages: z.array(file()) }) })
  .end('filed', { on: 'scans', output: ({ payload }) => [payload.note, ...payload.pages.map(({ name }) => name)] });

const llm = scriptedModel(({ prompt }) => /<file.*>\n([\s\S]*)\n<\/file>/.exec(prompt)?.[1] ?? 'No file.');
const reader = agent({ role: 'Reader', goal: 'Read.', backstory: 'Exact.', llm });
const reading = flow({ name: 'reading', input: z.object({ letter: file({ types: ['text/*'] }) }) }).agent('read', {
  agent: reader,
  prompt: 'Repeat the letter.',
  inputFiles: ({ input }) => input.letter,
});

export default project({ flows: [payment, reading], onUnhandledError: 'hold' });
