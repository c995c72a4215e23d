// Fits names, numbers and outside text into messages.

/** The start of a text, with an ellipsis if something was cut. It never splits a surrogate pair. */
export function truncate(text: string, length: number): string {
  return text.length <= length ? text : `${text.slice(0, length - 1).replace(/[\uD800-\uDBFF]$/, '')}…`;
}

/** Lists names in a message: `"a", "b"`. */
export function quoteNames(names: Iterable<string>): string {
  return [...names].map((name) => JSON.stringify(name)).join(', ') || 'none';
}

export const formatNumber = (value: number): string => Math.round(value).toLocaleString('en-US');

export const formatCount = (count: number, noun: string): string =>
  `${formatNumber(count)} ${noun}${count === 1 ? '' : 's'}`;
