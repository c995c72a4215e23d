// Edits, undos, held errors, queues, uploads and calls from a step. Fixtures were recorded from this file: never edit it.
import { agent, type CallContext, file, flow, NoEffectError, project, tool } from 'evercrew';
import type { PendingRequest } from 'evercrew/client';
import { scriptedModel } from 'evercrew/testing';
import { z } from 'zod';
import {
  APPROVERS,
  answer,
  CONTROLLER,
  finishRun,
  nextRequest,
  start,
  startWithHistoryLimit,
  TREASURER,
  untilNotice,
  untilStatus,
} from '../driving.js';
import type { Hold, ProjectSettings, Scenario, ScenarioContext } from '../scenario.js';

export function createProject({ onCall, signed, incomplete }: ProjectSettings) {
  const report = (label: string, { run, idempotencyKey, signal }: CallContext) =>
    onCall({ scenario: String(run.input.order), label, idempotencyKey }, signal);
  const failUntilMended = () => {
    if (incomplete) throw new NoEffectError('Not mended yet.');
  };

  const itemTool = (name: string, options: object = {}) =>
    tool({
      name,
      description: `Does the ${name} of an item.`,
      input: z.object({ item: z.string().default('tea') }),
      run: async ({ item }, context) => {
        await report(`tool ${name} ${item}`, context);
        return `${name} ${item} ok`;
      },
      undo: (_args, result, context) => report(`undo ${result}`, context),
      ...options,
    });
  const [reserve, ship, pay] = [itemTool('reserve'), itemTool('ship'), itemTool('pay', { approval: true })];
  const fragile = itemTool('fragile', {
    undo: (_args, _result, context) => (failUntilMended(), report('undo fragile', context)),
  });
  const editable = itemTool('edit', { approval: { editable: ['item'], ...(signed && { quorum: 2 }) } });
  const writer = agent({
    role: 'Writer',
    goal: 'Do the job.',
    backstory: 'Exact.',
    llm: scriptedModel(async ({ prompt, signal }) => {
      const [, scenario = '', part] = /Job of order ([\w-]+), part (\w+)/.exec(prompt) ?? [];
      await onCall({ scenario, label: `writer ${part}` }, signal);
      return `text-${part}`;
    }),
  });

  const input = z.object({ order: z.string() });
  const reserving = (name: string, options = {}) =>
    flow({ name, input, ...options }).action('reserve', { tool: reserve });
  const flows = [
    flow({ name: 'editing', input }).action('edit', { tool: editable }),
    reserving('undoing').action('ship', { on: 'reserve', tool: ship }).end('reversed', { on: 'ship', undo: true }),
    flow({ name: 'undoing-child', input }).flow('child', {
      flow: reserving('failing-undo')
        .action('fragile', { on: 'reserve', tool: fragile })
        .end('reversed', { on: 'fragile', undo: true }),
    }),
    // Only the arguments of the first try may be used, as those have had their effect.
    flow({ name: 'holding', input }).action('ship', {
      tool: itemTool('post', { key: ({ item }) => item }),
      args: () => ({ item: incomplete ? 'first' : 'second' }),
      save: failUntilMended,
    }),
    reserving('cleaning', { labels: ['stopped'], onCancelled: 'stopped', undoOn: ['cancelled'] })
      .action('wait', { on: 'reserve', tool: pay })
      .action('refund', { on: 'stopped', tool: itemTool('refund', { approval: true, undo: undefined }) }),
    flow({ name: 'paying', input }).action('pay', { tool: pay }),
    flow({ name: 'reading', input: input.extend({ letter: file() }) })
      .action('pay', { tool: pay })
      .listen('read', { on: 'pay', run: async ({ input, readFile }) => (await readFile(input.letter)).length }),
    flow({ name: 'calling', input }).start('work', {
      uses: [writer, ship, pay],
      async run({ input, call }) {
        const drafts = await Promise.all(
          ['a', 'b'].map((part) => call(writer, `Job of order ${input.order}, part ${part}`)),
        );
        const shipped = await call(ship, { item: drafts.map(({ raw }) => raw).join('+') });
        return [shipped, await call(pay)];
      },
    }),
  ];
  return project({
    flows,
    onUnhandledError: 'hold',
    tenantLimits: (tenant) => (tenant === 'queued-run' ? { concurrentRuns: 1 } : {}),
    ...(signed && { approvers: APPROVERS }),
  });
}

/** A run whose worker is killed while this call is at work. `decision` answers the first request after that. */
const killed = (name: string, label: string, hold: Hold, decision?: string): Scenario => ({
  holds: { [label]: hold },
  begin: async (context) => {
    await start(context, name);
  },
  finish: async (context) => {
    if (decision) await answer(context, await context.client.get(context.id), await nextRequest(context), decision);
    return finishRun(context);
  },
});

/** Answers the request as it was shown before the freeze, so its id and digest must still hold. */
const waitingForPerson = (startRun: (context: ScenarioContext) => Promise<unknown>): Scenario => ({
  begin: async (context) => {
    await startRun(context);
    return nextRequest(context);
  },
  finish: async (context, kept) => {
    await answer(context, await context.client.get(context.id), kept as PendingRequest);
    return finishRun(context);
  },
});

async function approveEdit({ client, id, signed }: ScenarioContext, request: PendingRequest, { privateKey }) {
  const run = await client.get(id);
  await run.approve(request, { args: { item: 'coffee' }, approverKey: signed ? privateKey : undefined });
}

export const scenarios: Record<string, Scenario> = {
  'edit-with-partial-quorum': {
    begin: async (context) => {
      await start(context, 'editing');
      const request = await nextRequest(context);
      if (context.signed) await approveEdit(context, request, TREASURER);
      return request;
    },
    finish: async (context, kept) => {
      await approveEdit(context, kept as PendingRequest, CONTROLLER);
      await (await context.client.get(context.id)).result({ signal: context.signal });
      return finishRun(context);
    },
  },

  'killed-in-undo': killed('undoing', 'undo ship tea ok', 'unanswered', 'done'),
  'killed-with-undo-recorded': killed('undoing', 'undo ship tea ok', 'recorded'),
  'failed-undo-in-child': waitingForPerson((context) => start(context, 'undoing-child')),
  'held-error': waitingForPerson((context) => start(context, 'holding')),
  'approval-in-clean-up': waitingForPerson(async (context) => {
    const run = await start(context, 'cleaning');
    await nextRequest(context);
    await run.cancel();
    await untilStatus(context, run, ({ pending }) => pending[0]?.tool === 'refund');
  }),

  'queued-run': {
    begin: async (context) => {
      const { client, id } = context;
      await start(context, 'paying');
      await nextRequest(context);
      await untilNotice(context, await client.start('paying', { order: id }, { id: `${id}-2`, tenant: id }), 'queued');
    },
    finish: async (context) => [await finishRun(context), await finishRun(context, `${context.id}-2`)],
  },
  'upload-to-read': waitingForPerson(async (context) => {
    const letter = await context.client.upload(Buffer.from('Dear office.'), { name: 'letter.txt', tenant: context.id });
    await start(context, 'reading', { letter });
  }),

  'approval-in-call': waitingForPerson((context) => start(context, 'calling')),
  'continued-with-approval-in-call': waitingForPerson((context) => startWithHistoryLimit(context, 'calling', 20)),
  'killed-in-call': killed('calling', 'tool ship text-a+text-b', 'unanswered', 'done'),
};
