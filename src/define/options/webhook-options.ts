// The `webhooks` option of a project.

import { z } from 'zod';
import { EVENT_TYPES } from '../../protocol/event-types.js';
import type { EventType } from '../../protocol/run-events.js';

/** Where events are posted. Give either `url` or `allow`. */
export interface Webhook {
  /** The URL that gets the events of every run. */
  url?: string;
  /** Lets whoever starts a run over HTTP name a URL for that run's events, if it has this origin and is under this path. */
  allow?: string;
  /** The Standard Webhooks secret: `whsec_` and at least 24 random bytes in base64. */
  secret: string;
  /** The types of event to deliver. Default: `run.completed`, `run.failed`, `run.cancelled` and `request.opened`. */
  events?: readonly EventType[];
}

export const DEFAULT_WEBHOOK_EVENTS: readonly EventType[] = [
  'run.completed',
  'run.failed',
  'run.cancelled',
  'request.opened',
];

function parseWebhookUrl(text: string): URL | undefined {
  const url = URL.canParse(text) ? new URL(text) : undefined;
  return url && /^https?:$/.test(url.protocol) && url.username + url.password === '' ? url : undefined;
}

const urlSchema = z
  .string()
  .refine((text) => parseWebhookUrl(text) !== undefined, 'expected an http or https URL without a user or password');
const SECRET_HINT = 'expected "whsec_" and at least 24 bytes in base64, as "evercrew keys webhook" prints';

export const webhooksSchema = z
  .array(
    z
      .strictObject({
        url: urlSchema.optional(),
        allow: urlSchema.optional(),
        secret: z
          .string(SECRET_HINT)
          .regex(/^whsec_([A-Za-z\d+/]{4}){8,}([A-Za-z\d+/]{2}==|[A-Za-z\d+/]{3}=)?$/, SECRET_HINT),
        events: z.array(z.enum(EVENT_TYPES, "expected a type of event, such as 'run.completed'")).min(1).optional(),
      })
      .refine(({ url, allow }) => (url === undefined) !== (allow === undefined), 'expected either "url" or "allow"'),
  )
  .refine(
    (webhooks) => new Set(webhooks.map(({ url, allow }) => `${url} ${allow}`)).size === webhooks.length,
    'expected each URL only once',
  );

/** Finds the first entry that allows a caller's URL. A server may decode a slash in a path, so none may be encoded. */
export function findAllowingWebhook(webhooks: readonly Webhook[] | undefined, callerUrl: string): Webhook | undefined {
  const url = parseWebhookUrl(callerUrl);
  if (!url || /%2f|%5c|;/i.test(url.pathname)) return undefined;
  return webhooks?.find(({ allow }) => {
    const allowed = allow === undefined ? undefined : new URL(allow);
    return allowed?.origin === url.origin && `${url.pathname}/`.startsWith(allowed.pathname.replace(/\/?$/, '/'));
  });
}
