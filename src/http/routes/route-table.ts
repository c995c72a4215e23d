import type { Route } from '../route.js';
import { AG_UI_ROUTES } from './ag-ui-routes.js';
import { CHAT_ROUTES } from './chat-routes.js';
import { CREWAI_ROUTES } from './crewai-routes.js';
import { IDENTITY_ROUTE } from './identity-route.js';
import { INSPECT_ROUTES } from './inspect-routes.js';
import { REQUEST_ROUTES } from './request-routes.js';
import { RUN_ROUTES } from './run-routes.js';
import { TRACE_ROUTES } from './trace-routes.js';
import { UPLOAD_ROUTE } from './upload-route.js';
import { USAGE_ROUTE } from './usage-route.js';

export const ROUTES: readonly Route[] = [
  IDENTITY_ROUTE,
  ...RUN_ROUTES,
  ...INSPECT_ROUTES,
  ...TRACE_ROUTES,
  ...REQUEST_ROUTES,
  UPLOAD_ROUTE,
  USAGE_ROUTE,
  ...CHAT_ROUTES,
  ...AG_UI_ROUTES,
  ...CREWAI_ROUTES,
];
