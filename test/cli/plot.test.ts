import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { and, crew, or, project } from '../../src/index.js';
import { plotEntry } from '../../src/plot/plot-entry.js';
import { createAgent, createFlow, createRouterOptions, createTask, run } from '../define/support.js';
import { awaitingApproval, buildStartRow, buildVisitRows, getEntry, toEvents } from './plot-samples.js';

const getOnlyEntry = (options) => [...project(options).catalogue.values()][0];

/** Plots an entry as Mermaid and parses the text: cards by name, and arrows as `from --> [label] to`. */
function plotAndParse(drawn, rows?) {
  const text = plotEntry(drawn, { format: 'mermaid', events: rows && toEvents(rows) });
  const nodes = [...text.matchAll(/^ {2}(\w+)[^\w\s"]+"(?:<b>(.*?)<\/b><br>)?(.*)"/gm)];
  const names = Object.fromEntries(nodes.map(([, id, name, rest]) => [id, name ?? rest]));
  const arrows = [...text.matchAll(/^ {2}(\w+) (-\.?->)(?:\|"(.*)"\|)? (\w+)$/gm)].map(
    ([, from, line, label, to]) =>
      `${names[from]} ${line}${label ? ` [${label.replace('<br>', ', ')}]` : ''} ${names[to]}`,
  );
  return {
    cards: Object.fromEntries(nodes.map(([, , name, rest]) => [name, rest.split('<br>')])),
    arrows,
    taken: /linkStyle (\S+)/
      .exec(text)?.[1]
      .split(',')
      .map((index) => arrows[index]),
  };
}

describe('a flow', () => {
  test('has an arrow for each trigger, with its label and its cause', () => {
    expect(plotAndParse(getEntry('quote')).arrows).toEqual([
      'kickoff --> collect',
      'collect --> draft',
      'review --> [revise] draft',
      'draft --> review',
      'draft -.-> [stuck, out of attempts] takeover',
      'review --> [ready] send',
      'takeover --> [ready] send',
      'send --> sent',
      'takeover --> [declined] rejected',
      'send -.-> [declined, on rejection] rejected',
      'takeover -.-> [expired, on expiry] lapsed',
      'send -.-> [expired, on expiry] lapsed',
      'send -.-> [undeliverable, on error] bounced',
    ]);
  });

  test('shows kinds, attempt budgets, approvals and fan-out', () => {
    expect({ ...plotAndParse(getEntry('quote')).cards, ...plotAndParse(getEntry('launch')).cards }).toMatchObject({
      draft: ['crew', 'quoting', 'at most 2 attempts'],
      send: ['action', 'send_quote (idempotent)', 'needs approval within 3d'],
      bounced: ['failed end'],
      translate: ['agent', 'Translator', 'each item, 5 at a time'],
    });
  });

  test('shows nested joins, error codes and budget routes', () => {
    expect(plotAndParse(getEntry('launch')).arrows).toEqual(
      expect.arrayContaining([
        'cache --> or',
        'or --> and',
        'and --> and',
        'and --> assemble',
        'legal -.-> [blocked, on error forbidden] called off',
        'any step -.-> [broke, over budget] called off',
      ]),
    );
  });

  test('does not suggest that an and needs every emitter of a label', () => {
    const definition = createFlow(['x'])
      .router('r', createRouterOptions('a', ['x']))
      .router('s', createRouterOptions('a', ['x']))
      .end('e', { on: and('a', 'x') });
    expect(plotAndParse(getOnlyEntry({ flows: [definition] })).arrows).toEqual(
      expect.arrayContaining(['r --> [x] or', 'or --> and']),
    );
  });

  test('shows the crews and flows that it uses in HTML', () => {
    const titles = plotEntry(getEntry('launch'), { format: 'html' }).match(/(?<=role="img".*\n<title>)[^<]+/g);
    expect(titles).toEqual(['flow launch', 'crew report', 'flow legal-review']);
  });
});

test("a crew's graph comes from context, and dots what is only order", () => {
  const { arrows, cards } = plotAndParse(getEntry('report'));
  expect(arrows).toEqual([
    'kickoff --> outline',
    'outline --> rivals',
    'outline -.-> prices',
    'rivals --> analyse',
    'prices --> analyse',
    'analyse --> [if its condition holds] dig deeper',
    'outline --> write',
    'analyse --> write',
    'dig deeper --> write',
  ]);
  expect(cards.rivals).toEqual(['async task', 'Market researcher', 'tools: web_search']);
  expect(cards['dig deeper']).toContain('sees all earlier outputs');
});

describe("a run's trail", () => {
  const getBadge = (step, rows) => plotAndParse(getEntry('quote'), rows).cards[step].at(-1);

  test('marks the labels taken, the visits and the wait', () => {
    const { cards, taken } = plotAndParse(getEntry('quote'), awaitingApproval);
    expect(taken).toHaveLength(6);
    expect(taken).toContain('takeover --> [ready] send');
    expect(taken).not.toContain('review --> [ready] send');
    expect(['review', 'draft', 'send', 'sent'].map((name) => cards[name].at(-1))).toEqual([
      '2 visits, done',
      '2 visits, diverted',
      'waiting',
      'end',
    ]);
  });

  test('follows a request to its end', () => {
    const settled = [...awaitingApproval, ['request.settled', 'quote', { request: 'r1' }]];
    expect(getBadge('send', settled)).toBe('running');
    expect(getBadge('send', [...settled, ['step.failed', 'quote/send']])).toBe('failed');
    expect(getBadge('send', [...awaitingApproval, ['run.cancelled', 'quote']])).toBe('stopped');
  });

  test("leaves a child's steps to the child, but waits with it", () => {
    const rows = [
      buildStartRow('quote/draft'),
      ...buildVisitRows('quote/draft/review'),
      ...buildVisitRows('quoted/collect'),
    ];
    expect([getBadge('review', rows), getBadge('collect', rows), getBadge('draft', rows)]).toEqual([
      'router',
      'code',
      'running',
    ]);
    expect(getBadge('draft', [...rows, ['request.opened', 'quote/draft/write', { request: 'r' }]])).toBe('waiting');
  });

  test('is the same when events come twice or out of order', () => {
    const events = toEvents(awaitingApproval);
    const drawn = (list) => plotEntry(getEntry('quote'), { format: 'html', events: list });
    expect(drawn([...events.toReversed(), ...events])).toBe(drawn(events));
    expect(drawn(events)).toContain('task price; Pricing analyst; tools: price_list; 2 visits, done');
  });

  test('of another flow is refused', () => {
    expect(() => plotAndParse(getEntry('launch'), awaitingApproval)).toThrow('a run of "quote", not of "launch"');
  });
});

describe('the output', () => {
  const role = '</title><b>"R&D"</b> `x` | \u001b[1m\n\uD800 direction LR';
  const hostileCrew = getOnlyEntry({
    crews: [crew({ name: 'c', tasks: [createTask('end', { agent: createAgent(role) })] })],
  });

  test.each(['svg', 'html'])("as %s keeps a user's text as text, and fetches nothing", (format) => {
    const text = plotEntry(hostileCrew, { format });
    expect(text).toContain('&#60;b&#62;&#34;R&#38;D&#34;');
    expect(text.replaceAll('\n', '')).not.toMatch(/<b>|<script|href|src=|url\((?!#)|[\p{Cc}\p{Cs}]/u);
  });

  test("as Mermaid keeps a user's text as text", () => {
    expect(plotAndParse(hostileCrew).cards.end[1]).toBe(
      '#60;#47;title#62;#60;b#62;#34;R#38;D#34;#60;#47;b#62; #96;x#96; #124; #91;1m direction#32;LR',
    );
  });

  test.each(['quote', 'launch', 'report'])('of %s keeps every arrow inside its margins', (name) => {
    const svg = plotEntry(getEntry(name), { format: 'svg' });
    const [width, shift] = [/width="(\d+)"/, /translate\((\S+)/].map((pattern) => Number(pattern.exec(svg)?.[1]));
    const paths = svg.match(/(?<=d=")[^"]+(?=" fill="none")/g).join('');
    const xs = Array.from(paths.matchAll(/L(\S+)/g), ([, x]) => Number(x) + shift);
    expect(Math.min(...xs)).toBeGreaterThan(30);
    expect(Math.max(...xs)).toBeLessThan(width - 30);
  });

  test('in an unknown format is refused', () => {
    expect(() => plotEntry(hostileCrew, { format: 'png' })).toThrow('The formats are "mermaid", "svg", "html".');
  });

  test('of any graph has every step and arrow, at real coordinates', () => {
    const label = fc.nat(3).map((index) => `l${index}`);
    const shape = fc.record({
      emit: fc.uniqueArray(label, { minLength: 1, maxLength: 2 }),
      onError: label,
      join: fc.constantFrom(or, and),
    });
    fc.assert(
      fc.property(fc.array(shape, { minLength: 4, maxLength: 4 }), (shapes) => {
        const labels = ['l0', 'l1', 'l2', 'l3'];
        const definition = shapes.reduce(
          (soFar, { emit, onError, join }, index) =>
            soFar.router(
              `r${index}`,
              createRouterOptions(or('a', join('b', `l${index}`), `l${index}`), emit, { onError, maxAttempts: 2 }),
            ),
          createFlow(labels).start('b', { run }),
        );
        const drawn = getOnlyEntry({ flows: [definition] });
        const svg = plotEntry(drawn, { format: 'svg' });
        expect(svg).not.toMatch(/NaN|Infinity|undefined/);
        expect(svg.match(/marker-end/g)).toHaveLength(plotAndParse(drawn).arrows.length);
      }),
      { seed: 1, numRuns: 3 },
    );
  });
});
