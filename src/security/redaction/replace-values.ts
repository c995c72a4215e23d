// Replaces a set of values wherever they occur in JSON, within longer texts too.

import { isRecord, type Json } from '../../json/json.js';
import { PrefixSet } from './prefix-set.js';

/** A shorter value is replaced only as a word of its own, since it would be found inside many others. */
const MIN_SUBSTRING_LENGTH = 6;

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
      .flatMap((form) => [...replacements].map(([value, other]) => [foldCase(form(value)), form(other)] as const)),
  );
  if (byForm.size === 0) return (text) => text;
  const values = new PrefixSet(byForm.keys());
  return (text) => {
    const folded = foldCase(text);
    let [replaced, end] = ['', 0];
    for (let start = 0; start < text.length; start = Math.max(start + 1, end)) {
      const found = values.listAt(folded, start)?.findLast((value) => mayReplace(folded, start, value));
      if (found === undefined) continue;
      replaced += text.slice(end, start) + byForm.get(found);
      end = start + found.length;
    }
    return replaced + text.slice(end);
  };
}

/** The result has the length of the text, and a letter's form does not depend on its place in a word. */
export const foldCase = (text: string): string => text.replaceAll('İ', 'i').toLowerCase().replaceAll('ς', 'σ');

function mayReplace(text: string, start: number, value: string): boolean {
  if (value.length >= MIN_SUBSTRING_LENGTH && !/^[\d.-]+$/.test(value)) return true;
  const [before, end] = [text.slice(Math.max(0, start - 2), start), start + value.length];
  return (
    (/\\[nrt]$/.test(before) || !/[\p{L}\p{N}]$/u.test(before)) && !/^[\p{L}\p{N}]/u.test(text.slice(end, end + 2))
  );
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
