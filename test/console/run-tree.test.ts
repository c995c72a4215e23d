import { expect, it } from 'vitest';
import { buildTree, outline } from './outline.js';

const toEvents = (rows) =>
  [['run.started', '', {}], ...rows].map(([type, source, payload, span], index) => ({
    type,
    source: `f${source}`,
    payload,
    span,
    sequence: index + 1,
    time: new Date(1000 * (index + 1)).toISOString(),
  }));
const step = (name, kind = 'code', span?) => ['step.started', `/${name}`, { step: name, kind }, span];
const turn = (span, fields = {}) => [
  'agent.turn',
  '/a',
  { agent: 'A', inputTokens: 10, outputTokens: 1, cost: 1, ...fields },
  span,
];
const tool = (type, span?) => [`tool.${type}`, '/a', { tool: 't', agent: 'A', code: 'x', message: 'y' }, span];
const agentAtWork = [step('a', 'agent'), ['agent.started', '/a', { agent: 'A' }, 'agent']];

it('pairs parallel calls of one tool by their spans', () => {
  const { root } = buildTree(
    toEvents([...agentAtWork, turn('1'), tool('started', 'x'), tool('started', 'y'), tool('failed', 'y')]),
  );
  expect(outline(root).slice(3)).toEqual(['      Turn 1', '        t (running)', '        t (failed)']);
});

it('pairs the events of an earlier release by their order', () => {
  const { root } = buildTree(
    toEvents([...agentAtWork, turn(undefined), tool('started'), tool('started'), tool('finished')]),
  );
  expect(outline(root).slice(3)).toEqual(['      Turn 1', '        t', '        t (running)']);
});

it('shows the turn that is under way, under the id that it will keep', () => {
  const events = toEvents([...agentAtWork, turn('1'), tool('started', 'x'), tool('finished', 'x'), turn('2')]);
  const tree = buildTree(events.slice(0, -1));
  expect(tree.find('3.2')).toMatchObject({ name: 'Turn 2', status: 'running', startedAt: 6000 });
  tree.add(events.at(-1));
  expect(tree.find('3.2')).toMatchObject({ name: 'Turn 2', status: 'done', startedAt: 6000, endedAt: 7000 });
});

it('counts nothing twice when a retry reuses a reply, or an event is delivered again', () => {
  const events = toEvents([...agentAtWork, turn('1'), agentAtWork[1], turn('1', { recorded: true }), turn('2')]);
  const { root } = buildTree([...events, ...events]);
  expect(root).toMatchObject({ inputTokens: 20, outputTokens: 2, cost: 2 });
  expect(root.children[0].children).toHaveLength(1);
});

it('gives no cost where one price is unknown', () =>
  expect(buildTree(toEvents([...agentAtWork, turn('1', { cost: undefined }), turn('2')])).root.cost).toBeUndefined());

it('tells apart two visits of a step that overlap', () => {
  const { root } = buildTree(
    toEvents([step('s', 'code', '1'), step('s', 'code', '2'), ['step.finished', '/s', { label: 'x' }, '1']]),
  );
  expect(outline(root)).toEqual(['f (running)', '  s -> x', '  s (running)']);
});

it('stops whatever is open when the run ends, and goes on after a reset', () => {
  const request = ['request.opened', '/a', { request: 'r', kind: 'approval', tool: 't' }];
  const events = toEvents([...agentAtWork, turn('1'), request, ['run.cancelled', '', {}], request]);
  expect(outline(buildTree(events.slice(0, -2)).root).at(0)).toBe('f (waiting)');
  const cancelled = buildTree(events.slice(0, -1)).root;
  expect([outline(cancelled).at(-1), cancelled.waits]).toEqual(['        Approve t (stopped)', 0]);
  expect(outline(buildTree(events).root).at(0)).toBe('f (waiting)');
});

it('lists items by their index', () => {
  const { root } = buildTree(
    toEvents([step('s', 'action'), ...[2, 10, 0].map((index) => ['item.finished', `/s[${index}]`, {}])]),
  );
  expect(root.children[0].children.map(({ name }) => name)).toEqual(['Item 0', 'Item 2', 'Item 10']);
});

it('ends a turn with its reply, and not with the summary that made room for it', () => {
  const { root } = buildTree(toEvents([...agentAtWork, turn('1'), turn('1')]));
  expect(root.children[0].children[0].children).toMatchObject([{ inputTokens: 20, endedAt: 5000 }]);
});

it('stops what a terminated run has left open, and leaves an ended run as it is', () => {
  const trees = [agentAtWork, [['run.completed', '', {}]]].map((rows) => buildTree(toEvents(rows)));
  for (const tree of trees) tree.end();
  expect(trees.map(({ root }) => outline(root))).toEqual([['f (stopped)', '  a (stopped)', '    A (stopped)'], ['f']]);
});
