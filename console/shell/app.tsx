import { ShieldOff, WifiOff } from 'lucide-react';
import type { ReactNode } from 'react';
import { useConnectionState } from '../api/connection.js';
import { ApiError } from '../api/fetch-api.js';
import { useIdentity } from '../api/queries.js';
import { ErrorBoundary } from '../components/error-boundary.js';
import { Message, QueryView } from '../components/query-view.js';
import { useLocation, useScrollReset } from './location.js';
import { CurrentPage } from './pages.js';
import { SignIn } from './sign-in.js';
import { SignOutButton, TopBar } from './top-bar.js';

export function App(): ReactNode {
  const connection = useConnectionState();
  return connection === 'signed-out' ? <SignIn /> : <Shell isDisconnected={connection === 'disconnected'} />;
}

function Shell({ isDisconnected }: { isDisconnected: boolean }): ReactNode {
  const identity = useIdentity();
  const { segments } = useLocation();
  useScrollReset();
  const hasNoRole = identity.error instanceof ApiError && identity.error.code === 'forbidden';
  return (
    <>
      <TopBar />
      <main id="main" tabIndex={-1}>
        <div role="status" className="connection">
          {isDisconnected && (
            <p>
              <WifiOff /> Disconnected. What you see may be out of date. Reconnecting…
            </p>
          )}
        </div>
        {hasNoRole ? (
          <Message icon={ShieldOff} title="Your login has no role here" action={<SignOutButton />}>
            Ask an administrator for the role decide, read or start.
          </Message>
        ) : (
          <ErrorBoundary resetKey={segments.join('/')}>
            <QueryView query={identity}>{() => <CurrentPage />}</QueryView>
          </ErrorBoundary>
        )}
      </main>
    </>
  );
}
