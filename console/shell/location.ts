// The page's place is the URL's fragment: a path and a query. So Back and a reload keep it, under any prefix.
import { useEffect, useMemo, useSyncExternalStore } from 'react';
import { formatQuery } from '../api/fetch-api.js';

type Query = Record<string, string | undefined>;

export interface PageLocation {
  segments: string[];
  query: Query;
}

function subscribe(listener: () => void): () => void {
  addEventListener('hashchange', listener);
  return () => removeEventListener('hashchange', listener);
}

function parseFragment(fragment: string): PageLocation {
  const [path = '', search] = fragment.slice(1).split(/\?(.*)/s);
  // Unlike decodeURIComponent, this accepts a link whose escapes have been cut short.
  const decode = (segment: string): string => new URLSearchParams(`s=${segment}`).get('s') ?? '';
  return {
    segments: path.split('/').filter(Boolean).map(decode),
    query: Object.fromEntries(new URLSearchParams(search)),
  };
}

export function useLocation(): PageLocation {
  const fragment = useSyncExternalStore(subscribe, () => location.hash);
  return useMemo(() => parseFragment(fragment), [fragment]);
}

export function navigate(href: string, { replace = false } = {}): void {
  history[replace ? 'replaceState' : 'pushState'](replace ? history.state : null, '', href);
  dispatchEvent(new HashChangeEvent('hashchange'));
}

/** The link to this page with a changed query. An empty value removes its name. */
export function withQuery(changes: Query): string {
  return (location.hash.split('?')[0] || '#/') + formatQuery({ ...parseFragment(location.hash).query, ...changes });
}

/** A page that is new in the history begins at its top. For one that is returned to, the browser restores the position. */
export function useScrollReset(): void {
  const place = useLocation();
  useEffect(() => {
    if (history.state) return;
    history.replaceState({ isVisited: true }, '');
    scrollTo(0, 0);
  }, [place]);
}
