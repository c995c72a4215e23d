// Chooses the page for the URL, and shows only what the caller's roles allow.
import { ChartColumn, Compass, Inbox, ListTree, type LucideIcon, Play, ShieldOff } from 'lucide-react';
import type { ReactNode } from 'react';
import { type Role, useHasRole } from '../api/queries.js';
import { ChatPage } from '../chat/chat-page.js';
import { Message } from '../components/query-view.js';
import { InboxPage } from '../inbox/inbox-page.js';
import { RunPage } from '../run/run-page.js';
import { RunsPage } from '../runs/runs-page.js';
import { SpendPage } from '../runs/spend-page.js';
import { StartPage } from '../start/start-page.js';
import { useLocation } from './location.js';

export interface Section {
  title: string;
  href: string;
  role: Role;
  icon: LucideIcon;
}

const INBOX: Section = { title: 'Inbox', href: '#/', role: 'decide', icon: Inbox };
const RUNS: Section = { title: 'Runs', href: '#/runs', role: 'read', icon: ListTree };
const SPEND: Section = { title: 'Spend', href: '#/spend', role: 'admin', icon: ChartColumn };
const START: Section = { title: 'Start', href: '#/start', role: 'start', icon: Play };
export const SECTIONS = [INBOX, RUNS, SPEND, START];

/** The home page is the first section that the caller may use. */
export function usePage(): { section: Section; page: ReactNode } | undefined {
  const hasRole = useHasRole();
  const { segments } = useLocation();
  const home = SECTIONS.find(({ role }) => hasRole(role))?.href.slice(2);
  const [first = home, id, third, request] = segments;
  if (!first) return { section: INBOX, page: <InboxPage /> };
  if (first === 'runs' && id && third === 'requests' && request)
    return { section: hasRole('decide') ? INBOX : RUNS, page: <InboxPage selected={{ runId: id, id: request }} /> };
  if (first === 'runs' && !third) return { section: RUNS, page: id ? <RunPage key={id} id={id} /> : <RunsPage /> };
  if (first === 'spend') return { section: SPEND, page: <SpendPage /> };
  if (first === 'start') return { section: START, page: <StartPage name={id} /> };
  if (first === 'chat' && id && third) return { section: START, page: <ChatPage key={third} name={id} id={third} /> };
  return undefined;
}

export function CurrentPage(): ReactNode {
  const hasRole = useHasRole();
  const { section, page } = usePage() ?? {};
  if (section && hasRole(section.role)) return page;
  const home = (
    <a className="button" href="#/">
      Go to the home page
    </a>
  );
  return section ? (
    <Message icon={ShieldOff} title="This page is not open to you" action={home}>
      It needs the role {section.role}.
    </Message>
  ) : (
    <Message icon={Compass} title="There is no such page" action={home} />
  );
}
