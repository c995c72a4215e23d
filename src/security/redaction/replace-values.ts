// Replaces a set of values wherever they occur in JSON, within longer texts too.

import { isRecord, type Json } from '../../json/json.js';

/** A shorter value is replaced only as a word of its own, since it would be found inside many others. */
const MIN_SUBSTRING_LENGTH = 6;

const escapePattern = (text: string): string => text.replace(/[\\^$.*+?()[\]{}|/]/g, '\\$&');
const escapeJson = (text: string): string => JSON.stringify(text).slice(1, -1);
const escapeUrl = (text: string): string => new URLSearchParams({ t: text }).toString().slice(2);

/** Also finds a value in another case, as JSON text holds it, and as a URL holds it. */
export function createTextReplacer(replacements: ReadonlyMap<string, string>): (text: string) => string {
  const forms = [
    (text: string) => text,
    escapeJson,
    (text: string) => escapeJson(escapeJson(text)),
    escapeUrl,
    (text: string) => escapeUrl(text).replaceAll('+', '%20'),
    // The round trip through UTF-8 replaces a lone surrogate, on which the function would throw.
    (text: string) => encodeURIComponent(Buffer.from(text).toString()),
  ];
  // Where two forms of a value are the same text, the plainer one decides its replacement.
  const byForm = new Map(
    forms
      .toReversed()
      .flatMap((form) => [...replacements].map(([value, other]) => [form(value).toLowerCase(), form(other)] as const)),
  );
  if (byForm.size === 0) return (text) => text;
  const toPattern = (text: string): string =>
    text.length < MIN_SUBSTRING_LENGTH || /^[\d.-]+$/.test(text)
      ? `(?<=^|[^\\p{L}\\p{N}]|\\\\[nrt])${escapePattern(text)}(?![\\p{L}\\p{N}])`
      : escapePattern(text);
  const texts = [...replacements.keys()].flatMap((value) => forms.map((form) => form(value)));
  const pattern = new RegExp(
    [...new Set(texts)]
      .sort((a, b) => b.length - a.length)
      .map(toPattern)
      .join('|'),
    'giu',
  );
  return (text) => text.replace(pattern, (found) => byForm.get(found.toLowerCase()) ?? 'redacted');
}

/** Maps every text, key and number. */
export function mapScalars(
  value: Json,
  mapText: (text: string) => string,
  mapNumber: (number: number) => number,
): Json {
  if (typeof value === 'string') return mapText(value);
  if (typeof value === 'number') return mapNumber(value);
  if (Array.isArray(value)) return value.map((item) => mapScalars(item, mapText, mapNumber));
  if (!isRecord(value)) return value;
  return Object.fromEntries(
    Object.entries(value).map(([key, field]) => [mapText(key), mapScalars(field, mapText, mapNumber)]),
  );
}
