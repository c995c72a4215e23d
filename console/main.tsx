import { QueryClientProvider } from '@tanstack/react-query';
import { createRoot } from 'react-dom/client';
import { queryClient } from './api/queries.js';
import { App } from './shell/app.js';
import { takeTokenFromLink } from './shell/token-link.js';
import './styles/base.css';
import './styles/components.css';
import './styles/shell.css';
import './styles/inbox.css';
import './styles/run.css';
import './styles/pages.css';

takeTokenFromLink();
addEventListener('hashchange', takeTokenFromLink);

createRoot(document.getElementById('root') as HTMLElement).render(
  <QueryClientProvider client={queryClient}>
    <App />
  </QueryClientProvider>,
);
