// What the page knows of its link to the server: the token that it sends, and how its latest request ended.
import { useSyncExternalStore } from 'react';

export type ConnectionState = 'connected' | 'disconnected' | 'signed-out';

/** The page is served at the API's root, under whatever prefix that has. */
export const API_ROOT = location.pathname.replace(/\/+$/, '');
const TOKEN_KEY = `evercrew.token:${API_ROOT}`;

let state: ConnectionState = 'connected';
const changes = new EventTarget();

export function setConnectionState(next: ConnectionState): void {
  if (next === state) return;
  state = next;
  changes.dispatchEvent(new Event('change'));
}

function subscribe(listener: () => void): () => void {
  changes.addEventListener('change', listener);
  return () => changes.removeEventListener('change', listener);
}

export const useConnectionState = (): ConnectionState => useSyncExternalStore(subscribe, () => state);

/** Without a token, the host app's own cookies are all that a request carries. */
export const getToken = (): string | null => sessionStorage.getItem(TOKEN_KEY) ?? localStorage.getItem(TOKEN_KEY);

export function forgetToken(): void {
  for (const storage of [sessionStorage, localStorage]) storage.removeItem(TOKEN_KEY);
}

/** A token that does not `persist` is forgotten with the tab. */
export function saveToken(token: string, { persist }: { persist: boolean }): void {
  forgetToken();
  (persist ? localStorage : sessionStorage).setItem(TOKEN_KEY, token);
}
