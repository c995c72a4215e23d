import { describe, expect } from 'vitest';
import { latch } from '../support/harness.js';
import { delegates, job, looksUp, lookup, payloads, resultsIn, scenes } from './scenes.js';

const { scene, model, member, team, environment, withTemporal } = scenes();

const process = 'hierarchical';
const use = (modelCalls: number) => ({ inputTokens: 10 * modelCalls, outputTokens: 5 * modelCalls, modelCalls });

describe.concurrent('a manager', () => {
  scene('has coworkers work side by side, and the result shows who did what', () => {
    const { tools, calls } = lookup();
    const writerAsked = latch();
    const researcher = member(
      'Researcher',
      async ({ turn }) => (turn === 0 ? writerAsked.opened.then(() => looksUp('tea')) : 'Tea is old.'),
      { tools },
    );
    const writer = member('Writer', () => {
      writerAsked.open();
      return 'Keep it short.';
    });
    const question = { name: 'ask_question_to_coworker', args: { coworker: 'Writer', question: 'How long?' } };
    const manager = model([{ toolCalls: [...delegates('Researcher').toolCalls, question] }, 'Tea: old.']);
    const agents = [researcher.agent, writer.agent];
    const { start } = team({ process, managerLlm: manager.llm, agents, tasks: [job('report')] });
    return async () => {
      const run = await start();
      const shares = { 'Crew Manager': use(2), Researcher: use(2), Writer: use(1) };
      expect(await run.result()).toMatchObject({
        output: 'Tea: old.',
        usage: use(5),
        agents: shares,
        tasks: [{ agent: 'Crew Manager', agents: shares }],
      });
      expect(manager.requests[0].tools).toEqual(['delegate_work_to_coworker', 'ask_question_to_coworker']);
      expect(resultsIn(manager.requests[1])).toEqual(['Tea is old.', 'Keep it short.']);
      expect(researcher.requests[0].prompt).toMatch(/Find the facts\.\s+It is urgent\./);
      expect(calls).toEqual(['tea']);
      expect(await payloads(run, 'agent.started')).toContainEqual({ agent: 'Writer', delegatedBy: 'Crew Manager' });
      const history = await withTemporal(({ workflow }) => workflow.getHandle(run.id).fetchHistory());
      const timeline = history.events?.map(({ userMetadata }) =>
        Buffer.from(userMetadata?.summary?.data ?? []).toString(),
      );
      expect(timeline).toEqual(expect.arrayContaining(['"Researcher: turn 2"', '"Researcher: lookup"']));
    };
  });

  scene("shares the run's budget with its coworkers", () => {
    const { agent, requests } = member('Researcher', ({ turn }) => looksUp(`key ${turn}`), { tools: lookup().tools });
    const { llm } = model([delegates('Researcher'), 'Never said.']);
    const budget = { modelCalls: 3 };
    const { kickoff } = team({ process, managerLlm: llm, agents: [agent], tasks: [job('report')], budget });
    return async () => {
      expect(await kickoff()).toMatchObject({ error: { code: 'budget_exceeded' }, usage: use(3) });
      expect(requests).toHaveLength(2);
    };
  });

  scene("hands work to a coworker who is told when an effect was another's, and is not made again", () => {
    const { tools, calls } = lookup({ effect: 'once' });
    const [first, second] = ['First', 'Second'].map((role) => member(role, [looksUp('tea'), 'Done.'], { tools }));
    const { llm } = model([delegates('First'), delegates('Second'), 'All done.']);
    const { kickoff } = team({ process, managerLlm: llm, agents: [first.agent, second.agent], tasks: [job('order')] });
    return async () => {
      await kickoff();
      expect(calls).toEqual(['tea']);
      expect(resultsIn(first.requests[1])).toEqual(['value of tea']);
      expect(resultsIn(second.requests[1])).toEqual([expect.stringMatching(/not made again.*value of tea$/s)]);
    };
  });

  scene(
    'has coworkers whose tools of one name share no cache, and who may repeat an effect that plainly failed',
    () => {
      const reader = (role: string) =>
        member(role, [looksUp('notes'), 'Read.'], { tools: lookup({ cache: true, run: () => role }).tools });
      const [first, second] = [reader('First'), reader('Second')];
      const busy = lookup({
        effect: 'once',
        run: () => (busy.calls.length > 1 ? 'Sent.' : Promise.reject(new Error('Busy.'))),
      });
      const third = member('Third', [looksUp('mail'), looksUp('mail'), 'Done.'], { tools: busy.tools });
      const { llm } = model([delegates('First'), delegates('Second'), delegates('Third'), 'All done.']);
      const agents = [first.agent, second.agent, third.agent];
      const { kickoff } = team({ process, managerLlm: llm, agents, tasks: [job('sort')] });
      return async () => {
        await kickoff();
        expect([resultsIn(first.requests[1]), resultsIn(second.requests[1])]).toEqual([['First'], ['Second']]);
        expect(resultsIn(third.requests[2])).toEqual([expect.stringContaining('Busy.'), 'Sent.']);
      };
    },
  );

  scene('is understood whatever the case, spacing or quotes, and told the roles when it names nobody', () => {
    const { agent, requests } = member('Senior {topic} Analyst\n', ['Done.']);
    const script = [delegates('Intern'), delegates(' "senior  TEA analyst"\n'), 'All done.'];
    const manager = member('{topic} boss', script);
    const { kickoff } = team({ process, managerAgent: manager.agent, agents: [agent], tasks: [job('report')] });
    return async () => {
      expect((await kickoff({ topic: 'tea' })).tasks).toMatchObject([{ agent: 'tea boss', raw: 'All done.' }]);
      expect(manager.requests[1].last).toContain('The coworkers are "Senior tea Analyst"');
      expect(requests).toHaveLength(1);
    };
  });

  scene("has only the agent that a task names, and that agent gets the task's tools", () => {
    const [named, other] = [member('Named', ['Done.']), member('Other', ['Never.'])];
    const manager = model([delegates('Other'), delegates('Named'), 'ok']);
    const tasks = [job('report', { agent: named.agent, tools: lookup().tools })];
    const { kickoff } = team({ process, managerLlm: manager.llm, agents: [other.agent], tasks });
    return async () => {
      await kickoff();
      expect(JSON.stringify(manager.requests[0].body)).not.toContain('Other');
      expect(other.requests).toEqual([]);
      expect(named.requests[0].tools).toEqual(['lookup']);
    };
  });

  scene('that must delegate is sent back when it answers alone, and fails if it never does', () => {
    const { agent } = member('Researcher', ['Facts.']);
    const scripts = [['Mine.', delegates('Researcher'), 'Ours.'], ['Mine.']];
    const crews = scripts.map((script) =>
      team({ process, managerLlm: model(script).llm, requireDelegation: true, agents: [agent], tasks: [job('a')] }),
    );
    return async () => {
      expect(await Promise.all(crews.map(({ kickoff }) => kickoff()))).toMatchObject([
        { output: 'Ours.' },
        { error: { code: 'no_delegation' }, usage: use(3) },
      ]);
    };
  });

  scene('that must delegate and has used up its rounds is not asked for the impossible', () => {
    const manager = member('Boss', ({ tools }) => (tools.length > 0 ? delegates('Nobody') : 'Mine.'), { maxIter: 2 });
    const agents = [member('Researcher', ['Facts.']).agent];
    const { kickoff } = team({
      process,
      managerAgent: manager.agent,
      requireDelegation: true,
      agents,
      tasks: [job('a')],
    });
    return async () => {
      expect(await kickoff()).toMatchObject({ error: { code: 'no_delegation' }, usage: use(2) });
    };
  });

  scene('hears of a coworker that gives no usable answer, but a broken key fails the task', () => {
    const stubborn = { toolCalling: 'text', maxIter: 1, tools: lookup().tools } as const;
    const coworkers = [
      member('Researcher', ['']),
      member('Researcher', ['Action: lookup\nAction Input: {"key": "a"}'], stubborn),
      member('Researcher', [{ status: 401 }]),
    ];
    const { llm } = model(({ turn, last }) => (turn === 0 ? delegates('Researcher') : last));
    const crews = coworkers.map(({ agent }) => team({ process, managerLlm: llm, agents: [agent], tasks: [job('a')] }));
    return async () => {
      expect(await Promise.all(crews.map(({ kickoff }) => kickoff()))).toMatchObject([
        { output: expect.stringContaining('the reply was empty') },
        { output: expect.stringContaining('it called a tool when it had to answer') },
        { error: { code: 'model_auth' } },
      ]);
    };
  });
});

describe.concurrent('allowDelegation', () => {
  scene('gives only that agent the two tools, and agents that delegate to each other stop at the depth', () => {
    const passesTo = (role: string) => (request: { turn: number; tools: string[] }) =>
      request.turn === 0 && request.tools.length > 0 ? delegates(role) : 'Done.';
    const ping = member('Ping', passesTo('Pong'), { allowDelegation: true });
    const pong = member('Pong', passesTo('Ping'), { allowDelegation: true });
    const plain = member('Plain', ['Done.']);
    const tasks = [job('a', { agent: ping.agent }), job('b', { agent: plain.agent })];
    const { start } = team({ agents: [pong.agent], tasks, maxDelegationDepth: 2 });
    return async () => {
      const run = await start();
      expect((await run.result()).status).toBe('completed');
      const started = await payloads(run, 'agent.started');
      expect(started.map(({ agent }) => agent)).toEqual(['Ping', 'Pong', 'Ping', 'Plain']);
      expect(ping.requests[1].tools).toEqual([]);
      expect(plain.requests[0].tools).toEqual([]);
    };
  });
});

describe.concurrent('a crew that continues as new in mid-task', () => {
  // Each limit makes the hand-overs fall at other points of the work.
  for (const historyLimit of [15, 25]) {
    scene(`every ${historyLimit} events repeats nothing, and its counts carry over`, () => {
      const { tools, calls } = lookup({ maxUsageCount: 3 });
      const researcher = member('Researcher', [looksUp('a', 'b'), '', looksUp('c'), looksUp('d'), 'Facts.'], { tools });
      const busy = { status: 429, headers: { 'retry-after-ms': '1' } };
      const manager = model([delegates('Researcher'), busy, 'Dull.', 'Good.']);
      const checked: string[] = [];
      const guardrails = [({ raw }: { raw: string }) => checked.push(raw) > 1];
      const tasks = [job('a', { guardrails, humanInput: true }), job('b')];
      const { crew } = team({ process, managerLlm: manager.llm, agents: [researcher.agent], tasks });
      return () =>
        withTemporal(async ({ workflow }) => {
          const { taskQueue, client } = environment();
          const args = [{}, { version: 1, historyLimit }];
          const handle = await workflow.start(crew.name, { workflowId: `${taskQueue}-${crew.name}`, taskQueue, args });
          const run = await client.get(handle.workflowId);
          await run.approve(await run.nextRequest());
          const agents = { 'Crew Manager': use(4), Researcher: use(5) };
          expect(await run.result()).toMatchObject({ output: 'Good.', usage: use(9), agents });
          expect((await handle.describe()).runId).not.toBe(handle.firstExecutionRunId);
          expect([calls.sort(), checked]).toEqual([
            ['a', 'b', 'c'],
            ['Dull.', 'Good.'],
          ]);
          expect([manager.requests.length, researcher.requests.length]).toEqual([5, 5]);
          expect(await payloads(run, 'agent.turn')).toHaveLength(9);
          expect(await payloads(run, 'task.started')).toEqual([{ task: 'a' }, { task: 'b' }]);
        });
    });
  }
});
