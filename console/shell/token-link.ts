// `dev` and `serve` print a link with their token in its fragment, which no server or referrer ever sees.
import { saveToken } from '../api/connection.js';
import { queryClient } from '../api/queries.js';
import { navigate } from './location.js';

export function takeTokenFromLink(): void {
  const token = /^#token=([\w-]+)$/.exec(location.hash)?.[1];
  if (token === undefined) return;
  saveToken(token, { persist: true });
  navigate('#/', { replace: true });
  void queryClient.resetQueries();
}
