import { useMutation } from '@tanstack/react-query';
import { type ReactNode, useState } from 'react';
import { forgetToken, getToken, saveToken } from '../api/connection.js';
import { ApiError, fetchJson } from '../api/fetch-api.js';
import { queryClient } from '../api/queries.js';
import { Alert } from '../components/alert.js';
import { Logo } from './top-bar.js';

export function SignIn(): ReactNode {
  const [hasLapsed] = useState(() => getToken() !== null);
  const signIn = useMutation({
    async mutationFn(form: FormData) {
      const token = (form.get('token') as string).trim();
      if (!/^[!-~]+$/.test(token)) throw new Error('A token has only plain letters, digits and signs, and no spaces.');
      // What an earlier login has read must not be shown to this one.
      queryClient.removeQueries();
      saveToken(token, { persist: form.has('persist') });
      await fetchJson('/me').catch((error: unknown) => {
        if (!(error instanceof ApiError && error.status === 401)) return;
        forgetToken();
        throw new Error('The server does not accept this token or key.');
      });
    },
  });
  return (
    <main className="sign-in">
      <title>Sign in · Evercrew</title>
      <form
        className="card stack"
        onSubmit={(event) => {
          event.preventDefault();
          signIn.mutate(new FormData(event.currentTarget));
        }}
      >
        <Logo />
        <h1>Sign in</h1>
        {hasLapsed && signIn.isIdle && <Alert tone="warning">Your token or key is no longer accepted.</Alert>}
        <label className="field">
          <span>Token or API key</span>
          <input name="token" type="password" autoComplete="current-password" required autoFocus />
        </label>
        <label className="check">
          <input name="persist" type="checkbox" /> Stay signed in on this device
        </label>
        {signIn.error && <Alert tone="danger">{signIn.error.message}</Alert>}
        <button type="submit" className="button primary" disabled={signIn.isPending}>
          Sign in
        </button>
        <p className="muted">
          <code>evercrew dev</code> prints a token. If this console is part of another app, sign in there and reload
          this page.
        </p>
      </form>
    </main>
  );
}
