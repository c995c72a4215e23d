import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { z } from 'zod';
import { applyChunk, mergeMessages } from '../../console/chat/chat-messages.js';
import { formatCost, formatDuration, formatRelative, toWords } from '../../console/components/format.js';
import { splitHidden } from '../../console/components/hidden-characters.js';
import {
  chooseControl,
  createInitialValue,
  parseJson,
  parseNumber,
  unwrapNullable,
} from '../../console/forms/form-schema.js';
import { formatMessage, formatSummary, listChoices, splitShownFields } from '../../console/inbox/describe-request.js';

const show = (text: string) =>
  splitHidden(text)
    .map((piece) => (piece.isHidden ? `<${piece.text}>` : piece.text))
    .join('');

describe('hidden characters', () => {
  it.each([
    ['invoice\u202Efdp.exe', 'invoice<U+202E>fdp.exe'],
    ['a\u200B\u2066b', 'a<U+200B U+2066>b'],
    ['pay\u{E0041}\u{E0042}', 'pay<U+E0041 U+E0042>'],
    ['a\uFE0F\u3164\u2800\u0000\rb', 'a<U+FE0F U+3164 U+2800 U+0000 U+000D>b'],
    ['😀\uFE0F\uFE01\u200D', '😀\uFE0F<U+FE01 U+200D>'],
  ])('are spelt out in %j', (text, shown) => expect(show(text)).toBe(shown));

  it.each(['one\r\ntwo\n\tthree', 'שלום 日本語 é', '👩🏽‍💻 ❤️ 👨‍👩‍👧'])('are not found in %j', (text) =>
    expect(show(text)).toBe(text),
  );

  it('can be read back into the same text', () => {
    const restore = ({ text, isHidden }) =>
      isHidden ? String.fromCodePoint(...text.split(' ').map((code) => Number.parseInt(code.slice(2), 16))) : text;
    const unit = fc.oneof(
      fc.string({ unit: 'binary', maxLength: 2 }),
      fc.constantFrom('\r', '\n', '\u200D', '\u202E', '😀'),
    );
    fc.assert(
      fc.property(fc.string({ unit }), (text) => splitHidden(text).map(restore).join('') === text),
      { seed: 1 },
    );
  });
});

describe('a request in plain words', () => {
  it('loses only the instructions for the command line', () => {
    const message = 'x failed: Answer "yes"\nMend the cause, then answer "retry" (again) or "fail" (let it).';
    expect(formatMessage({ kind: 'error', message })).toBe('x failed: Answer "yes"');
    expect(formatMessage({ kind: 'feedback', message })).toBe(message);
    expect(formatMessage({ kind: 'approval', tool: 'pay', message: 'Approve this call of pay? Pays.' })).toBe('Pays.');
  });

  it('shows appended fields as values only if nothing is lost by that', () => {
    expect(splitShownFields('Right?\n\nbill:\n{\n  "amount": 5\n}')).toEqual({
      text: 'Right?',
      fields: [['bill', { amount: 5 }]],
    });
    const twice = 'Right?\n\nbill:\n{\n  "amount": 500,\n  "amount": 5\n}';
    expect(splitShownFields(twice)).toEqual({ text: twice, fields: [] });
  });

  it('puts amounts first in its summary', () =>
    expect(formatSummary({ kind: 'approval', message: '', args: { to: 'a\nb', amount: 5 } })).toBe(
      'amount: 5 · to: a b',
    ));

  it("does not lend the engine's consequences to a flow's own labels", () => {
    const choices = listChoices({ kind: 'feedback', message: '?', options: ['retry', 'pass', 'constructor'] });
    expect(choices).toEqual(
      ['retry', 'pass', 'constructor'].map((decision) => ({ decision, label: toWords(decision) })),
    );
  });
});

describe('a form', () => {
  it.each(['12,000', '1 000', '0x10', '1e999', '9007199254740993', ' ', '5 dollars'])('refuses the number %j', (text) =>
    expect(() => parseNumber(text, false)).toThrow(/number/),
  );

  it('reads plain numbers', () => {
    expect([' 12.50', '-3', '.5', '1e3'].map((text) => parseNumber(text, false))).toEqual([12.5, -3, 0.5, 1000]);
    expect(() => parseNumber('1.5', true)).toThrow('whole');
  });

  it('edits as JSON whatever no control can hold', () => {
    expect(chooseControl({}, undefined)).toBe('text');
    expect(chooseControl({}, { a: 1 })).toBe('json');
    expect(chooseControl({ anyOf: [{ type: 'string' }, { type: 'number' }] }, 'a')).toBe('json');
    expect(chooseControl({ type: 'object', additionalProperties: { type: 'string' } }, {})).toBe('json');
    expect(chooseControl({ type: 'number' }, '5')).toBe('json');
  });

  it('refuses JSON with a number that would be sent as another', () => {
    for (const text of ['{"id": 12345678901234567890}', '[1e999]']) expect(() => parseJson(text)).toThrow('exact');
    expect(parseJson('{"id": 12.5}')).toEqual({ id: 12.5 });
  });

  it.each([
    [z.string(), 'text'],
    [z.string().max(5), 'text'],
    [z.number(), 'number'],
    [z.boolean(), 'choice'],
    [z.enum(['a', 'b']), 'choice'],
    [z.union([z.literal('a'), z.literal(1)]), 'choice'],
    [z.array(z.string()), 'list'],
    [z.object({ a: z.string() }), 'object'],
    [z.union([z.string(), z.number()]), 'json'],
  ])('gives a field that may be null the control of its type (%#)', (type, control) => {
    const { schema, isNullable } = unwrapNullable(z.toJSONSchema(type.nullable()));
    expect([chooseControl(schema, null), isNullable]).toEqual([control, true]);
  });

  it('begins with the defaults, and invents no answer', () => {
    const properties = {
      sure: { type: 'boolean' },
      tone: { default: 'kind' },
      cc: { type: 'array' },
      more: { type: 'object' },
    };
    expect(createInitialValue({ type: 'object', properties, required: ['sure', 'cc'] }, true)).toEqual({
      tone: 'kind',
      cc: [],
    });
  });
});

it('formats amounts and times', () => {
  expect([undefined, 0, 0.00001, 0.0123, 1234.5].map(formatCost)).toEqual([
    '–',
    '$0.00',
    '<$0.0001',
    '$0.0123',
    '$1,234.50',
  ]);
  expect([5, 1500, 61_000, 90_000_000].map(formatDuration)).toEqual(['5 ms', '1.5 s', '1 min 1 s', '1 d 1 h']);
  expect([-5000, 30_000, 3 * 86_400_000 - 50].map((time) => formatRelative(time, 0))).toEqual([
    'just now',
    'in under a minute',
    'in 3 days',
  ]);
});

it('replaces the text of a reply that a crash has restarted, and keeps the steps before it', () => {
  const say = (id, delta) => [
    { type: 'text-start', id },
    { type: 'text-delta', id, delta },
  ];
  const chunks = [
    { type: 'start', messageId: 'm' },
    { type: 'start-step' },
    ...say('a', 'One'),
    { type: 'start-step' },
    ...say('b', 'Tw'),
    { type: 'reset-step' },
    ...say('b', 'Two'),
  ];
  const reply = chunks.reduce(applyChunk, { parts: [] });
  expect(reply.parts.flatMap(({ text }) => text ?? [])).toEqual(['One', 'Two']);
  expect(mergeMessages([{ id: 'm', parts: [] }, { id: 'n' }, reply])).toEqual([reply, { id: 'n' }]);
});
