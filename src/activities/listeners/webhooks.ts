// Posts events to the project's webhooks. Each webhook is a listener with a queue of its own.

import { Webhook as WebhookSigner } from 'standardwebhooks';
import { DEFAULT_WEBHOOK_EVENTS, findAllowingWebhook, type Webhook } from '../../define/options/webhook-options.js';
import { EvercrewError } from '../../errors.js';
import { formatRequestUrl } from '../../protocol/console-links.js';
import type { EventType, RunEvent } from '../../protocol/run-events.js';
import type { RunWebhook } from '../../protocol/run-types.js';
import { hashKey } from '../../security/hash.js';
import type { LeasedDelivery } from '../../store/delivery-queue.js';
import type { WorkerEnvironment } from '../operation-context.js';

export function wantsEvent({ events = DEFAULT_WEBHOOK_EVENTS }: Webhook, type: EventType): boolean {
  return events.includes(type);
}

/** Returns the call to make, or nothing if the event has no URL to go to. */
export async function prepareWebhookCall(
  { project, store }: WorkerEnvironment,
  webhook: Webhook,
  { event, run }: LeasedDelivery,
): Promise<((signal: AbortSignal) => Promise<unknown>) | undefined> {
  if (!wantsEvent(webhook, event.type)) return undefined;
  // Anyone who can reach Temporal can give a run any URL, and a deploy may have narrowed the list, so it is checked here.
  const targets =
    webhook.url === undefined
      ? ((await store.records.get('webhooks', run)) ?? []).filter(
          ({ url, events }) =>
            findAllowingWebhook(project.webhooks, url) === webhook && (events?.includes(event.type) ?? true),
        )
      : [{ url: webhook.url }];
  if (targets.length === 0) return undefined;
  const request = 'request' in event.payload ? event.payload.request : undefined;
  const url = request && formatRequestUrl(project.http?.consoleUrl, event.runId, request);
  const message = { type: event.type, timestamp: event.time, data: event, url };
  return (signal) => Promise.all(targets.map((target) => postEvent(webhook.secret, target, message, signal)));
}

async function postEvent(
  secret: string,
  { url, fields }: RunWebhook,
  message: { data: RunEvent },
  signal: AbortSignal,
): Promise<void> {
  const id = `msg_${hashKey(message.data.id, url)}`;
  const body = JSON.stringify({ ...fields, ...message });
  const now = new Date();
  const headers = {
    'content-type': 'application/json',
    'webhook-id': id,
    'webhook-timestamp': String(Math.floor(now.getTime() / 1000)),
    'webhook-signature': new WebhookSigner(secret).sign(id, now, body),
  };
  // A redirect could lead to a URL that the project does not allow.
  const response = await fetch(url, { method: 'POST', headers, body, signal, redirect: 'manual' });
  await response.body?.cancel();
  if (!response.ok)
    throw new EvercrewError('webhook_refused', `${new URL(url).origin} answered with the status ${response.status}.`);
}
