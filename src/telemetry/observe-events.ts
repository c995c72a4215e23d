// Turns a run's events into log lines, metrics and spans, as they are written to the store.
import { LRUCache } from 'lru-cache';
import type { EventDraft, EventType } from '../protocol/run-events.js';
import { isLogging, type LogLevel, log } from './log.js';
import { hasMetrics, incrementCounter } from './metrics.js';
import type { TelemetryContext } from './observed-call.js';
import { tracing } from './tracing.js';

const WARNING_EVENTS =
  /\.(failed|blocked|retrying|exhausted|joinTimedOut|overBudget|late|flagged|degraded|ignored|warned)$/;
const DEBUG_EVENTS = /^(agent|tool|item|memory|knowledge|python)\./;
/** Other fields, such as an error's message or a step's published data, can quote what a model or a person wrote. */
const LOGGED_FIELDS = new Set(
  `name forkOf undoOf effects count outcome flow crew step task agent tool kind label attempt code delayMs budget index turn model
   inputTokens outputTokens recorded request decision by expiresAt without`.split(/\s+/),
);

/** The workflow's outbox resends an event until the write is acknowledged, so events are deduplicated by id. */
const reportedEvents = new LRUCache<string, true>({ max: 10_000 });

/** Calls `write`, which stores the events, and then reports them. */
export function observeEvents(
  context: TelemetryContext,
  drafts: readonly EventDraft[],
  write: () => Promise<void>,
): Promise<void> {
  if (drafts.length === 0 || !(tracing || isLogging() || hasMetrics())) return write();
  return (tracing?.traceEvents(context, drafts, write) ?? write()).then(() => {
    for (const draft of drafts) {
      const id = `${context.call.run.key}|${draft.id}`;
      if (reportedEvents.has(id)) continue;
      reportedEvents.set(id, true);
      reportEvent(context, draft);
    }
  });
}

function reportEvent({ call: { run } }: TelemetryContext, { type, source, payload }: EventDraft): void {
  if (type === 'run.completed' || type === 'run.failed' || type === 'run.cancelled') {
    // A run without a store never loaded a plan. Its name is whatever the caller typed, which must not become a label.
    const name = run.store === '' ? 'unknown' : source;
    incrementCounter('runs', { name, status: type.slice('run.'.length) });
  }
  if ('recorded' in payload && payload.recorded)
    incrementCounter('receipts_replayed', { kind: type === 'agent.turn' ? 'model' : 'tool' });
  const fields = Object.fromEntries(Object.entries(payload).filter(([field]) => LOGGED_FIELDS.has(field)));
  log(chooseLogLevel(type), type, { runId: run.id, source, ...fields, traceId: tracing?.getTraceId(run) });
}

function chooseLogLevel(type: EventType): LogLevel {
  if (type === 'run.failed') return 'error';
  return WARNING_EVENTS.test(type) ? 'warn' : DEBUG_EVENTS.test(type) ? 'debug' : 'info';
}
