import { LogOut, SunMoon } from 'lucide-react';
import type { ReactNode } from 'react';
import { forgetToken, getToken } from '../api/connection.js';
import { useHasRole, useIdentity, useInbox } from '../api/queries.js';
import { SECTIONS, usePage } from './pages.js';

const THEME_KEY = 'evercrew.theme';
const { dataset } = document.documentElement;
dataset.theme = localStorage.getItem(THEME_KEY) ?? '';

/** Choosing the system's own theme means following the system again. */
function toggleTheme(): void {
  const opposite = matchMedia('(prefers-color-scheme: dark)').matches ? 'light' : 'dark';
  dataset.theme = dataset.theme === opposite ? '' : opposite;
  localStorage.setItem(THEME_KEY, dataset.theme);
}

export function Logo(): ReactNode {
  return (
    <span className="logo">
      <svg viewBox="0 0 32 32" aria-hidden="true">
        <rect width="32" height="32" rx="8" />
        <path d="M22 9H11v14h11M11 16h8" />
      </svg>
      Evercrew
    </span>
  );
}

export function TopBar(): ReactNode {
  const hasRole = useHasRole();
  const identity = useIdentity().data;
  const current = usePage()?.section;
  return (
    <header className="top-bar">
      <button type="button" className="skip-link" onClick={() => document.getElementById('main')?.focus()}>
        Skip to the content
      </button>
      <Logo />
      <nav aria-label="Sections">
        {SECTIONS.filter(({ role }) => hasRole(role)).map((section) => (
          <a key={section.href} href={section.href} aria-current={section === current && 'page'}>
            <section.icon />
            {section.title}
            {section.role === 'decide' && <InboxCount />}
          </a>
        ))}
      </nav>
      {identity && (
        <p className="identity" title={`Roles: ${identity.roles.join(', ')}`}>
          <bdi>{identity.name}</bdi>
          {identity.tenant && <bdi className="tag">{identity.tenant}</bdi>}
        </p>
      )}
      <button type="button" className="button quiet" aria-label="Switch between light and dark" onClick={toggleTheme}>
        <SunMoon />
      </button>
      {identity && <SignOutButton isCompact />}
    </header>
  );
}

function InboxCount(): ReactNode {
  const { items = [], next } = useInbox().data ?? {};
  return items.length > 0 && <span className="count">{`${items.length}${next ? '+' : ''}`}</span>;
}

/** The host app ends a session of its own. */
export function SignOutButton({ isCompact = false }: { isCompact?: boolean }): ReactNode {
  if (getToken() === null) return null;
  const signOut = (): void => {
    forgetToken();
    location.reload();
  };
  return (
    <button type="button" className={isCompact ? 'button quiet' : 'button'} aria-label="Sign out" onClick={signOut}>
      <LogOut />
      {!isCompact && 'Sign out'}
    </button>
  );
}
