import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { redactRecording } from '../../dist/security/redaction/redact-recording.js';
import { createRecording } from './sample-recording.js';

const redact = (fields: object, names: string[] = [], environment = {}) =>
  redactRecording(createRecording(fields), names, environment);

describe('redacting named fields', () => {
  it('replaces a value wherever it occurs, in every form that a run gives it', () => {
    const name = 'Zoë "Z" O\\Neil';
    const { input, output } = redact(
      {
        input: { customer: { name } },
        output: [
          `Dear ${name},`,
          name.toUpperCase(),
          JSON.stringify({ to: name }),
          `https://shop.test/?q=${encodeURIComponent(name)}`,
          { [name]: 1 },
        ],
      },
      ['name'],
    );
    expect(input).toEqual({ customer: { name: 'redacted-1' } });
    expect(output).toEqual([
      'Dear redacted-1,',
      'redacted-1',
      '{"to":"redacted-1"}',
      'https://shop.test/?q=redacted-1',
      { 'redacted-1': 1 },
    ]);
  });

  it('leaves no trace of any value of a named field', () => {
    fc.assert(
      fc.property(fc.string({ unit: 'grapheme', minLength: 6 }), (text) => {
        const secret = `§${text}§`;
        const output = [`a${secret}b`, JSON.stringify([secret]), encodeURIComponent(secret)];
        expect(JSON.stringify(redact({ input: { secret }, output }, ['secret']))).not.toMatch(/§|%C2%A7/);
      }),
      { seed: 7, numRuns: 200 },
    );
  });

  it('finds a field in the JSON text of a reply, and redacts all that lies below a field', () => {
    const reply = [{ type: 'text', text: 'Here: {"card":{"number":"4111222233334444","holder":"Account Holder"}}' }];
    const modelCalls = [{ source: 'a', agent: 'A', model: 'm', messages: [], reply }];
    expect(redact({ modelCalls }, ['card']).modelCalls[0].reply[0].text).toBe(
      'Here: {"card":{"number":"9999999999999991","holder":"redacted-2"}}',
    );
  });

  it('keeps the form of addresses, ids and numbers, so that schemas still accept them', () => {
    const person = {
      mail: 'a@shop.test',
      site: 'http://a.test/x',
      id: '1b9d6bcd-bbfd-4b2d-9b5d-ab8dfbbd4bed',
      age: 41,
    };
    expect(redact({ input: { person }, output: 'Aged 41, of 410.' }, ['person'])).toMatchObject({
      input: {
        person: {
          mail: 'redacted-1@example.com',
          site: 'https://example.com/redacted-2',
          id: '00000000-0000-4000-8000-000000000003',
          age: 1004,
        },
      },
      output: 'Aged 1004, of 410.',
    });
  });

  it('replaces a short value only as a word of its own', () => {
    expect(redact({ input: { name: 'Al' }, output: 'Al is also here.' }, ['name']).output).toBe(
      'redacted-1 is also here.',
    );
  });

  it('gives each of 4,000 values a placeholder that no other value has or is', () => {
    const ids = Array.from({ length: 4000 }, (_, index) => (index % 2 ? 1000 + index : String(500_000 + index)));
    const { input, output } = redact({ input: { ids }, output: ids.join(' ') }, ['ids']);
    expect(new Set([...ids, ...input.ids].map(String)).size).toBe(8000);
    expect(output).toBe(input.ids.join(' '));
  });

  it('gives a number and its text one placeholder, and keeps a date a date', () => {
    expect(redact({ input: { born: [41, '41', '1984-02-03'] }, output: 'Is 41.' }, ['born'])).toMatchObject({
      input: { born: [1001, '1001', '1970-01-03'] },
      output: 'Is 1001.',
    });
  });

  it('replaces the longest of the values that begin at one place', () => {
    const input = { names: ['Marian', 'Marianne Lee', 'Ma'] };
    expect(redact({ input, output: 'İ Marianne Lee, Marianne, Mar' }, ['names']).output).toBe(
      'İ redacted-2, redacted-1ne, Mar',
    );
  });

  it('refuses a field that the run does not have, as that is likely a misspelling', () => {
    expect(() => redact({ input: { email: 'a@shop.test' } }, ['e-mail'])).toThrow('no field "e-mail"');
  });

  it('warns that uploads are not redacted', () => {
    const uploads = [{ id: 'upload_1', name: 'a.pdf', content: '' }];
    expect(redact({ input: { a: 'value' }, uploads }, ['a']).warnings).toEqual([expect.stringContaining('uploads')]);
  });
});

describe('keys', () => {
  const tail = 'x1'.repeat(16);
  it.each([
    [`sk-${tail}`, 'redacted-key'],
    [`Authorization: Bearer ${tail}`, 'Authorization: Bearer redacted-key'],
    ['postgres://app:hunter2@db.test/main', 'postgres://app:redacted-key@db.test/main'],
    ['postgres://app:postgres@db.test is postgres', 'postgres://app:redacted-key@db.test is postgres'],
    [`-----BEGIN PRIVATE KEY-----\n${tail}\n-----END PRIVATE KEY-----`, 'redacted-key'],
    ['a task-list-with-a-very-long-hyphenated-name', 'a task-list-with-a-very-long-hyphenated-name'],
  ])('are known by their form: %j', (output, expected) => {
    expect(redact({ output }).output).toBe(expected);
  });

  it('are known by the name of their variable', () => {
    const environment = { SHOP_TOKEN: ' plain-words ', KEYBOARD: 'some-layout', SHORT_KEY: 'and' };
    expect(redact({ output: 'plain-words and some-layout' }, [], environment).output).toBe(
      'redacted-key and some-layout',
    );
  });
});
