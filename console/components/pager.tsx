import type { ReactNode } from 'react';
import { useLocation, withQuery } from '../shell/location.js';

/** A cursor leads only forwards. The browser's Back leads to the page before. */
export function Pager({ next }: { next: string | undefined }): ReactNode {
  const { cursor } = useLocation().query;
  if (!cursor && !next) return null;
  return (
    <nav className="pager" aria-label="Pages">
      {cursor && (
        <a className="button small" href={withQuery({ cursor: undefined })}>
          First page
        </a>
      )}
      {next && (
        <a className="button small" href={withQuery({ cursor: next })}>
          Next page
        </a>
      )}
    </nav>
  );
}
