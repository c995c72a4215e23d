// Chooses what stands for each redacted value.

import { foldCase } from './replace-values.js';

type Value = string | number;

const DAY_MS = 86_400_000;

/**
 * Values that read alike in a text, such as 41 and "41", share a placeholder. No other two do, and no placeholder is
 * itself one of the values.
 */
export function createPlaceholders(values: ReadonlySet<Value>): Map<Value, string> {
  const numbers = new Set([...values].filter((value) => typeof value === 'number').map(String));
  const taken = new Set([...values].map((value) => foldCase(String(value))));
  const byText = new Map<string, string>();
  let count = 0;
  const choose = (text: string): string => {
    let placeholder: string;
    do placeholder = numbers.has(text) ? String(1000 + ++count) : formatPlaceholder(text, ++count);
    while (taken.has(foldCase(placeholder)));
    taken.add(foldCase(placeholder));
    byText.set(foldCase(text), placeholder);
    return placeholder;
  };
  return new Map([...values].map((value) => [value, byText.get(foldCase(String(value))) ?? choose(String(value))]));
}

/** A placeholder has the form of its value, so that the common schemas still accept it. */
function formatPlaceholder(value: string, number: number): string {
  if (/^[^\s@]+@[^\s@]+$/.test(value)) return `redacted-${number}@example.com`;
  if (/^https?:\/\/\S+$/.test(value)) return `https://example.com/redacted-${number}`;
  if (/^[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}$/i.test(value))
    return `00000000-0000-4000-8000-${String(number).padStart(12, '0')}`;
  if (/^\d{4}-\d\d-\d\d(T[\d:.]+(Z|[+-][\d:]+))?$/.test(value))
    return new Date(number * DAY_MS).toISOString().slice(0, value.includes('T') ? undefined : 10);
  return /^\d+$/.test(value) ? String(number).padStart(value.length, '9') : `redacted-${number}`;
}
