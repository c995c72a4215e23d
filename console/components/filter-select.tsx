import type { ReactNode } from 'react';
import { navigate, useLocation, withQuery } from '../shell/location.js';

interface Props {
  label: string;
  /** The name in the URL's query. */
  name: string;
  /** Labels by value. The empty value is the default. */
  options: Record<string, string>;
}

export function setFilter(name: string, value: string): void {
  navigate(withQuery({ [name]: value, cursor: undefined }));
}

export function FilterSelect({ label, name, options }: Props): ReactNode {
  const value = useLocation().query[name] ?? '';
  // A link may carry a value that is not on offer, and the list must still say what it is filtered by.
  const all = Object.hasOwn(options, value) ? options : { ...options, [value]: value };
  return (
    <select aria-label={label} value={value} onChange={({ target }) => setFilter(name, target.value)}>
      {Object.entries(all).map(([option, text]) => (
        <option key={option} value={option}>
          {text}
        </option>
      ))}
    </select>
  );
}
