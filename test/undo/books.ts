import { type ToolOptions, tool } from 'evercrew';
import { z } from 'zod';

/** Tools that write every call and every undo into a book, by run. */
export function createBooks() {
  const entries: { run: string; line: string; key: string }[] = [];
  const createTool = (name: string, options: Partial<ToolOptions> = {}) =>
    tool({
      name,
      description: 'Has an effect.',
      input: z.object({ item: z.string().default('') }),
      run({ item }, { run, idempotencyKey: key }) {
        entries.push({ run: run.id, line: `${name}${item}`, key });
        return { id: `id of ${name}${item}` };
      },
      undo: (_args, { id }, { run, idempotencyKey: key }) =>
        void entries.push({ run: run.id, line: `undo ${id.slice(6)}`, key }),
      ...options,
    });
  return { entries, createTool, linesOf: ({ id }) => entries.filter(({ run }) => run === id).map(({ line }) => line) };
}
