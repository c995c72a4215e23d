// Three effects, and an end that undoes them. Every call is written to a file, which outlives the worker.
import { appendFileSync } from 'node:fs';
import { flow, project, tool } from 'evercrew';
import { z } from 'zod';

const { BOOK_FILE = '', HANGS_IN } = process.env;

function record(line: string, { run, idempotencyKey: key }) {
  appendFileSync(BOOK_FILE, `${JSON.stringify({ run: run.id, line, key })}\n`);
  return line === HANGS_IN ? new Promise(() => {}) : 'ok';
}

const createTool = (name: string) =>
  tool({
    name,
    description: 'Has an effect.',
    input: z.object({}),
    run: (_args, context) => record(name, context),
    undo: (_args, _result, context) => record(`undo ${name}`, context),
  });

const order = (name: string, undo: boolean) =>
  flow({ name })
    .action('reserve', { tool: createTool('reserve') })
    .action('charge', { on: 'reserve', tool: createTool('charge') })
    .action('ship', { on: 'charge', tool: createTool('ship') })
    .end('over', { on: 'ship', undo });

export default project({ flows: [order('reversed', true), order('kept', false)] });
