// Formats names, amounts and times.
import type { Json } from '../../src/json/json.js';

const compactNumber = new Intl.NumberFormat('en', { notation: 'compact', maximumFractionDigits: 1 });
const relativeTime = new Intl.RelativeTimeFormat('en');
const UNITS = [
  ['day', 86_400_000],
  ['hour', 3_600_000],
  ['minute', 60_000],
] as const;

/** Turns a name such as `send_mail` or `dueDate` into words. */
export function toWords(name: string): string {
  const words = name
    .replace(/(?<=\p{Ll})\p{Lu}(?=\p{Ll})/gu, (letter) => ` ${letter.toLowerCase()}`)
    .replace(/[_-]+/g, ' ');
  return words.trim().replace(/^./u, (letter) => letter.toUpperCase());
}

export const formatNames = (names: string[]): string => new Intl.ListFormat('en').format(names);

export const formatCompact = (count: number): string => compactNumber.format(count);

/** A cost is absent when a model's price is not known. */
export function formatCost(cost: number | undefined): string {
  if (cost === undefined) return '–';
  if (cost > 0 && cost < 0.0001) return '<$0.0001';
  const digits = cost > 0 && cost < 1 ? 4 : 2;
  return cost.toLocaleString('en', { style: 'currency', currency: 'USD', maximumFractionDigits: digits });
}

export function formatDuration(ms: number): string {
  if (ms < 1000) return `${Math.max(0, Math.round(ms))} ms`;
  if (ms < 60_000) return `${(ms / 1000).toFixed(ms < 10_000 ? 1 : 0)} s`;
  if (ms < 3_600_000) return `${Math.floor(ms / 60_000)} min ${Math.floor(ms / 1000) % 60} s`;
  if (ms < 86_400_000) return `${Math.floor(ms / 3_600_000)} h ${Math.floor(ms / 60_000) % 60} min`;
  return `${Math.floor(ms / 86_400_000)} d ${Math.floor(ms / 3_600_000) % 24} h`;
}

export function formatRelative(time: number, now: number): string {
  const distance = time - now;
  const [unit, size] = UNITS.find(([, size]) => Math.abs(distance) >= size * 0.98) ?? [];
  if (unit && size) return relativeTime.format(Math.round(distance / size), unit);
  return distance > 2000 ? 'in under a minute' : 'just now';
}

export function formatDateTime(time: number | string): string {
  return new Date(time).toLocaleString(undefined, { dateStyle: 'medium', timeStyle: 'short' });
}

/** Returns nothing unless the text is a JSON object or list, which reads better with indentation. */
export function parseStructure(text: string): Json | undefined {
  try {
    return /^\s*[[{]/.test(text) ? (JSON.parse(text) as Json) : undefined;
  } catch {
    return undefined;
  }
}

/** Puts an untrusted source, such as `tool search`, into words. */
export function describeTaintSource(source: string): string {
  const [, kind = '', name] = /^(input|message|tool) (.+)$/s.exec(source) ?? [];
  const phrase = { input: 'The input', message: 'A message to the step', tool: 'The result of the tool' }[kind];
  return phrase === undefined ? source.replace(/^./, (letter) => letter.toUpperCase()) : `${phrase} “${name}”`;
}
