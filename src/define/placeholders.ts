import { own } from '../plan/json.js';

const PLACEHOLDER = /\{([A-Za-z_][\w-]*)\}/g;

export function placeholdersIn(templates: readonly (string | undefined)[]): string[] {
  const names = templates.flatMap((template) => Array.from(template?.matchAll(PLACEHOLDER) ?? [], ([, name]) => name));
  return [...new Set(names)].filter((name) => name !== undefined);
}

/** Fills in `{name}` in one pass, so that a value holding braces stays text. Unknown names are left alone. */
export function fill(template: string, values: Readonly<Record<string, unknown>>): string {
  return template.replace(PLACEHOLDER, (whole, name: string) => {
    const value = own(values, name);
    if (value === undefined) return whole;
    return typeof value === 'string' ? value : JSON.stringify(value);
  });
}
