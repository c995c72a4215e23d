import { setTimeout } from 'node:timers/promises';
import { type AnyFlow, and, EvercrewError, flow, or } from 'evercrew';
import type { Client } from 'evercrew/client';
import { z } from 'zod';
import type { Case, Observed } from '../case.js';
import type { Trace } from '../trace.js';

/** Each has a twin of the same name in python/flows.py. */
export type FlowCase = Case & {
  build(name: string, trace: Trace): AnyFlow;
  /** For a case that takes more than one kickoff. */
  drive?(client: Client, name: string, trace: Trace): Promise<Observed>;
  /** For steps whose order is left to chance. */
  sorted?: boolean;
};

const noting = (trace: Trace, entry: string) => () => trace.note(entry);
const emitting =
  <Label extends string>(label: Label) =>
  () =>
    label;

export const flowCases: FlowCase[] = [
  {
    name: 'concurrent-steps',
    build: (name, trace) =>
      flow({ name })
        .start('a', { run: () => trace.meet('starts') })
        .start('b', { run: () => trace.meet('starts') })
        .listen('c', { on: 'a', run: () => trace.meet('listeners') })
        .listen('d', { on: 'a', run: () => trace.meet('listeners') }),
    same: { fired: ['starts', 'starts', 'listeners', 'listeners'] },
  },
  {
    name: 'or-once',
    build: (name, trace) =>
      flow({ name })
        .start('a', { run: noting(trace, 'a') })
        .start('b', { run: () => trace.until('got a').then(noting(trace, 'b')) })
        .listen('either', { on: or('a', 'b'), run: ({ payload }) => trace.note(`got ${payload}`) }),
    same: { fired: ['a', 'got a', 'b'] },
  },
  {
    name: 'or-in-loop',
    build: (name, trace) =>
      flow({ name, labels: ['left', 'right', 'again', 'done'] })
        .start('a', { on: 'again', maxAttempts: 5, run: noting(trace, 'a') })
        .router('route', { on: 'a', emit: ['left', 'right'], run: () => (trace.count('a') === 2 ? 'right' : 'left') })
        .listen('b', { on: 'left', run: () => 'b' })
        .listen('c', { on: 'right', run: () => 'c' })
        .listen('either', { on: or('b', 'c'), run: ({ payload }) => trace.note(`got ${payload}`) })
        .router('check', {
          on: 'either',
          emit: ['again', 'done'],
          run: () => (trace.count('a') < 3 ? 'again' : 'done'),
        })
        .listen('last', { on: 'done', run: noting(trace, 'last') }),
    same: { fired: ['a', 'got b', 'a', 'got c', 'a', 'got b', 'last'] },
  },
  {
    name: 'or-both-in-loop',
    build: (name, trace) =>
      flow({ name, labels: ['again', 'done'] })
        .start('a', { on: 'again', maxAttempts: 5, run: noting(trace, 'a') })
        .listen('b', { on: 'a', run: noting(trace, 'b') })
        .listen('either', { on: or('a', 'b'), run: noting(trace, 'either') })
        .router('check', {
          on: and('b', 'either'),
          emit: ['again', 'done'],
          run: () => (trace.count('a') < 2 ? 'again' : 'done'),
        })
        .listen('last', { on: 'done', run: noting(trace, 'last') }),
    sorted: true,
    crewai: { fired: ['a', 'a', 'b', 'b', 'either', 'either', 'either', 'last'] },
    evercrew: { fired: ['a', 'a', 'b', 'b', 'either', 'either', 'last'] },
  },
  {
    name: 'or-slower-branch',
    build: (name, trace) =>
      flow({ name })
        .start('a', { run: () => {} })
        .listen('fast', { on: 'a', run: noting(trace, 'fast') })
        .listen('slow', {
          on: 'a',
          async run() {
            await trace.until('either');
            await setTimeout(500);
            throw new Error(trace.note('slow broke'));
          },
        })
        .listen('either', { on: or('fast', 'slow'), run: noting(trace, 'either') }),
    crewai: { fired: ['fast', 'either'] },
    evercrew: { fired: ['fast', 'either', 'slow broke'], error: /slow broke/ },
  },
  {
    name: 'router-on-or',
    build: (name, trace) =>
      flow({ name, labels: ['go'] })
        .start('a', { run: noting(trace, 'a') })
        .start('b', { run: () => trace.until('went').then(noting(trace, 'b')) })
        .router('route', { on: or('a', 'b'), emit: ['go'], run: () => trace.note('go') as 'go' })
        .listen('went', { on: 'go', run: noting(trace, 'went') }),
    same: { fired: ['a', 'go', 'went', 'b', 'go', 'went'] },
  },
  {
    name: 'and-payload',
    build: (name, trace) =>
      flow({ name })
        .start('a', { run: noting(trace, 'a') })
        .listen('b', { on: 'a', run: noting(trace, 'b') })
        .listen('both', { on: and('a', 'b'), run: ({ payload }) => payload }),
    crewai: { output: 'b' },
    evercrew: { output: { a: 'a', b: 'b' } },
  },
  {
    name: 'nested-triggers',
    build: (name, trace) =>
      flow({ name })
        .start('a', { run: noting(trace, 'a') })
        .start('b', { run: () => trace.until('a').then(noting(trace, 'b')) })
        .start('c', { run: () => trace.until('a and b, or c').then(noting(trace, 'c')) })
        .listen('first', { on: or(and('a', 'b'), 'c'), run: noting(trace, 'a and b, or c') })
        .listen('second', { on: and(or('a', 'b'), 'c'), run: noting(trace, 'a or b, and c') }),
    same: { fired: ['a', 'b', 'a and b, or c', 'c', 'a or b, and c'] },
  },
  {
    name: 'router-chains',
    build: (name, trace) =>
      flow({ name, labels: ['left', 'right', 'far_left', 'far_right'] })
        .start('a', { run: () => {} })
        .router('one', { on: 'a', emit: ['left'], run: emitting('left') })
        .router('two', { on: 'a', emit: ['right'], run: emitting('right') })
        .router('three', { on: 'left', emit: ['far_left'], run: emitting('far_left') })
        .router('four', { on: 'right', emit: ['far_right'], run: emitting('far_right') })
        .listen('five', { on: 'far_left', run: noting(trace, 'left chain') })
        .listen('six', { on: 'far_right', run: noting(trace, 'right chain') }),
    sorted: true,
    crewai: { fired: ['right chain'] },
    evercrew: { fired: ['left chain', 'right chain'] },
  },
  {
    name: 'start-on-label',
    build: (name, trace) =>
      flow({ name, labels: ['go'] })
        .start('a', { run: noting(trace, 'a') })
        .router('route', { on: 'a', emit: ['go'], run: () => trace.note('go') as 'go' })
        .start('b', { on: 'go', run: noting(trace, 'b') }),
    same: { fired: ['a', 'go', 'b'] },
  },
  {
    name: 'only-start-on-label',
    build: (name, trace) =>
      flow({ name, labels: ['again', 'done'] })
        .start('a', { on: 'again', maxAttempts: 5, run: noting(trace, 'a') })
        .router('check', { on: 'a', emit: ['again', 'done'], run: () => (trace.count('a') < 2 ? 'again' : 'done') })
        .listen('last', { on: 'done', run: noting(trace, 'last') }),
    same: { fired: ['a', 'a', 'last'] },
  },
  {
    name: 'label-is-step-name',
    build: (name, trace) =>
      flow({ name, labels: ['b'] })
        .start('a', { run: () => {} })
        .router('route', { on: 'a', emit: ['b'], run: emitting('b') })
        .listen('b' as string, { on: 'a', run: () => {} })
        .listen('c', { on: 'b', run: noting(trace, 'c') }),
    crewai: { fired: ['c', 'c'] },
    evercrew: { refused: /label/ },
  },
  {
    name: 'label-outside-emit',
    build: (name, trace) =>
      flow({ name, labels: ['go'] })
        .start('a', { run: noting(trace, 'a') })
        .router('route', { on: 'a', emit: ['go'], run: emitting('astray' as 'go') })
        .listen('b', { on: 'go', run: noting(trace, 'b') }),
    crewai: { fired: ['a'] },
    evercrew: { fired: ['a'], error: /astray.*go/ },
  },
  {
    name: 'router-returns-nothing',
    build: (name, trace) =>
      flow({ name, labels: ['go'] })
        .start('a', { run: noting(trace, 'a') })
        .router('route', { on: 'a', emit: ['go'], run: () => undefined as never })
        .listen('b', { on: 'go', run: noting(trace, 'b') }),
    crewai: { fired: ['a'] },
    evercrew: { fired: ['a'], error: /"go"/ },
  },
  {
    name: 'label-unheard',
    build: (name, trace) =>
      flow({ name, labels: ['unheard'] })
        .start('a', { run: noting(trace, 'a') })
        .router('route', { on: 'a', emit: ['unheard'], run: emitting('unheard') }),
    crewai: { fired: ['a'] },
    evercrew: { refused: /unheard/ },
  },
  {
    name: 'step-unreachable',
    build: (name, trace) =>
      flow({ name, labels: ['never'] })
        .start('a', { run: noting(trace, 'a') })
        .listen('b', { on: 'never', run: noting(trace, 'b') }),
    crewai: { fired: ['a'] },
    evercrew: { refused: /never/ },
  },
  {
    name: 'endless-loop',
    build: (name, trace) =>
      flow({ name, labels: ['again'] })
        .start('a', { on: 'again', run: noting(trace, 'a') })
        .router('check', { on: 'a', emit: ['again'], run: emitting('again') }),
    crewai: { fired: Array<string>(101).fill('a'), error: /^RecursionError/ },
    evercrew: { refused: /maxAttempts/ },
  },
  {
    name: 'and-half-met',
    build: (name, trace) =>
      flow({ name, labels: ['left', 'right'] })
        .start('a', { run: noting(trace, 'a') })
        .router('route', { on: 'a', emit: ['left', 'right'], run: emitting('left') })
        .listen('b', { on: 'left', run: noting(trace, 'b') })
        .listen('missing', { on: 'right', run: noting(trace, 'missing') })
        .listen('both', { on: and('a', 'missing'), run: noting(trace, 'both') }),
    crewai: { fired: ['a', 'b'] },
    evercrew: { fired: ['a', 'b'], error: /^join_incomplete.*missing/ },
  },
  {
    name: 'concurrent-writes',
    build: (name, trace) =>
      flow({ name, state: z.object({ winner: z.string().default('') }) })
        .start('a', {
          run({ state }) {
            state.winner = trace.note('a');
          },
        })
        .start('b', {
          async run({ state }) {
            await trace.until('a');
            state.winner = trace.note('b');
          },
        })
        .listen('both', { on: and('a', 'b'), run: ({ state }) => state.winner }),
    crewai: { output: 'b' },
    evercrew: { error: /^state_conflict/ },
  },
  {
    name: 'flow-output',
    build: (name, trace) =>
      flow({ name })
        .start('slow', { run: () => trace.until('b').then(() => setTimeout(2000, 'slow')) })
        .start('a', { run: noting(trace, 'a') })
        .listen('b', { on: 'a', run: noting(trace, 'b') }),
    same: { output: 'slow' },
  },
  {
    name: 'resume',
    build: (name, trace) =>
      flow({ name })
        .start('a', { run: noting(trace, 'a') })
        .listen('b', {
          on: 'a',
          run() {
            if (trace.count(trace.note('b')) === 1) throw new Error('The first try breaks.');
          },
        }),
    async drive(client, name) {
      const run = await client.start(name, {});
      await run.result();
      const { status } = await (await client.fork(run.id)).result();
      return { status };
    },
    crewai: { fired: ['a', 'b', 'a', 'b'] },
    evercrew: { fired: ['a', 'b', 'b'], status: 'completed' },
  },
  {
    name: 'resume-unknown-id',
    build: (name, trace) => flow({ name }).start('a', { run: noting(trace, 'a') }),
    drive: async (client) => ({ id: (await client.fork('no-such-run')).id }),
    crewai: { fired: ['a'] },
    evercrew: { fired: [], error: /^unknown_run/ },
  },
  feedbackCase('feedback-blank', ''),
  feedbackCase('feedback-unclear', 'What is this?'),
];

function feedbackCase(name: string, firstReply: string): FlowCase {
  return {
    name,
    build: (_, trace) =>
      flow({ name, labels: ['approved', 'rejected'] })
        .start('a', { run: () => {} })
        .humanFeedback('review', {
          on: 'a',
          message: () => 'Good?',
          emit: ['approved', 'rejected'],
          llm: 'openai/sorter',
        })
        .listen('yes', { on: 'approved', run: noting(trace, 'approved') })
        .listen('no', { on: 'rejected', run: noting(trace, 'rejected') }),
    async drive(client, _, trace) {
      const run = await client.start(name, {});
      for (const reply of [firstReply, 'rejected']) {
        const request = await run.nextRequest();
        trace.note('asked');
        await run.answer(request, reply).catch((error: unknown) => {
          // The client refuses a blank answer, and the request stays open.
          if (!(error instanceof EvercrewError && error.code === 'bad_decision')) throw error;
        });
      }
      return { status: (await run.result()).status };
    },
    crewai: { fired: ['asked', 'approved'] },
    evercrew: { fired: ['asked', 'asked', 'rejected'] },
  };
}
