// Formats and escapes the texts in a diagram.

import type { BudgetPlan } from '../protocol/policies.js';
import { formatCount } from '../text.js';

const UNITS = [
  ['d', 86_400_000],
  ['h', 3_600_000],
  ['m', 60_000],
  ['s', 1000],
] as const;

/** Formats a duration in the largest unit that needs no rounding. */
export function formatExactDuration(ms: number): string {
  const [unit, size] = UNITS.find(([, size]) => ms % size === 0) ?? ['ms', 1];
  return `${ms / size}${unit}`;
}

/** Keeps the strings of a list whose entries are written as `condition && text`. */
export function compactTexts(texts: (string | false | undefined)[]): string[] {
  return texts.filter((text) => typeof text === 'string');
}

export function describeLimits({ limits: { modelCalls, tokens, cost }, timeMs }: BudgetPlan): string[] {
  return compactTexts([
    timeMs !== undefined && formatExactDuration(timeMs),
    modelCalls !== undefined && formatCount(modelCalls, 'model call'),
    tokens !== undefined && formatCount(tokens, 'token'),
    cost !== undefined && `$${cost}`,
  ]);
}

export function describeBudget(budget: BudgetPlan | undefined): string[] {
  const limits = budget ? describeLimits(budget) : [];
  return limits.length > 0 ? [`budget: ${limits.join(', ')}`] : [];
}

/** Collapses text to one line, without the characters that XML forbids, that a terminal obeys, or that reorder text. */
export function sanitizeLine(text: string): string {
  return text.replace(/[\s\p{Cc}\p{Cs}\p{Bidi_Control}\uFFFE\uFFFF]+/gu, ' ').trim();
}

export function escapeMarkup(text: string): string {
  return sanitizeLine(text).replace(/[&<>"']/g, (character) => `&#${character.charCodeAt(0)};`);
}
