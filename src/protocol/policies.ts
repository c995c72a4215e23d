// The policies that a plan freezes when a run starts: how tools may be called, how steps retry, and what may be spent.

/** Whether a tool call may be repeated after a crash. See the `effect` option of `tool()`. */
export type Effect = 'read' | 'idempotent' | 'once';

/** A tool's policy as the run froze it. The `tool` operation enforces the stricter of this and the deployed policy. */
export interface ToolPlan {
  name: string;
  effect: Effect;
  /** `sometimes` means that the approval has a `when` function. */
  approval?: {
    asks: 'always' | 'sometimes';
    expiresInMs?: number;
    editable?: true | string[];
    reminders?: ReminderPlan;
  };
  /** Whether a call that derives from untrusted content needs approval. */
  guardsTaint: boolean;
  untrusted?: boolean;
  timeoutMs: number;
  taskQueue?: string;
  local?: boolean;
  resultAsAnswer?: boolean;
  maxUsageCount?: number;
}

/** When an open request is announced again, counted from when it was opened. */
export interface ReminderPlan {
  everyMs?: number;
  escalate?: { afterMs: number; roles: string[] };
}

export interface RetryPlan {
  attempts: number;
  delayMs: number;
  maxDelayMs: number;
  /** Error codes that are never retried. */
  except: string[];
}

/** The backoff of a step that sets none, and of a tool that a step's function calls. Replay depends on these values. */
export const DEFAULT_BACKOFF = { delayMs: 1000, maxDelayMs: 60_000 } as const;

/** A tool that is safe to repeat gets three attempts. Replay depends on this value. */
export function getDefaultToolAttempts(effect: ToolPlan['effect']): number {
  return effect === 'once' ? 1 : 3;
}

export type BudgetKind = 'time' | 'modelCalls' | 'tokens' | 'cost';

export interface SpendLimits {
  /** The most model calls. */
  modelCalls?: number;
  /** The most tokens, in and out. */
  tokens?: number;
  /** The most US dollars. */
  cost?: number;
}

export interface BudgetPlan {
  /** The limits on spend. */
  limits: SpendLimits;
  /** The limit on time. */
  timeMs?: number;
  /** The label to emit when each kind of budget runs out. */
  onExceeded: Partial<Record<BudgetKind, string>>;
}

/** The timeout of a function, tool call or model call that sets none of its own. */
export const DEFAULT_TIMEOUT_MS = 10 * 60_000;
export const DEFAULT_CONCURRENCY = 5;
export const MAX_CONCURRENCY = 100;

/** Returns the lowest of the limits that are set. */
export function minLimit(...limits: (number | undefined)[]): number | undefined {
  const given = limits.filter((limit) => limit !== undefined);
  return given.length > 0 ? Math.min(...given) : undefined;
}
