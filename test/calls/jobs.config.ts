import { flow, NoEffectError, project, tool } from 'evercrew';
import { z } from 'zod';

const pay = tool({
  name: 'pay',
  description: 'Pays.',
  input: z.object({ to: z.string() }),
  approval: { when: ({ to }) => to === 'large' },
  run: ({ to }) => (to === 'closed' ? Promise.reject(new NoEffectError('Closed.', { code: 'closed' })) : to),
});

/** The second job fails while the function waits for the first. Only the first `awaited` jobs are ever awaited. */
const jobs = flow({ name: 'jobs' }).start('work', {
  uses: [pay],
  async run({ call, input }) {
    const started = ['large', 'closed'].map(async (to) => await call(pay, { to }));
    const results = [];
    for (const job of started.slice(0, input.awaited)) results.push(await job.catch(({ code }) => `failed: ${code}`));
    return results;
  },
});

export default project({ flows: [jobs] });
