// A tool's `approval` option, and the reminders that it shares with `.humanFeedback`.

import { z } from 'zod';
import type { ReminderPlan } from '../../protocol/policies.js';
import type { FrozenSignerRule, SignerRule } from '../../protocol/requests.js';
import type { Awaitable, RunFacts } from '../call-context.js';
import { is, type OptionSchemas } from './check-options.js';
import { type Duration, toMs } from './duration.js';

/** How an open request is brought to people's attention again. Both options call the project's `onRequest`. */
export interface Reminders {
  /** How often the request is announced again. Default: never. */
  remindEvery?: Duration;
  /** Lets further roles decide, once the request has been open for a while. Default: never. */
  escalate?: {
    /** How long after its opening the request is escalated. */
    after: Duration;
    /** The roles that may then decide too. The quorum stays the same. */
    roles: readonly string[];
  };
}

// The function is declared as a method, whose parameters are bivariant, so tools with different arguments fit one list.
/** A value, or a function that computes it from a call's arguments. */
type FromArguments<Args, Value> = Value | { get(args: Args, context: { run: RunFacts }): Awaitable<Value> }['get'];

/** Which calls of a tool need approval, who may approve them, and how long a request stays open. */
export interface Approval<Args = unknown> extends SignerRule, Reminders {
  /** Decides whether a call needs approval. Default: every call. */
  when?(args: Args, context: { run: RunFacts }): Awaitable<boolean>;
  /** How long the request stays open. Default: for ever. */
  expiresIn?: Duration;
  /** The arguments that an approver may change, or `true` for all. Default: none. */
  editable?: boolean | readonly string[];
}

/** An `Approval` whose roles and quorum may also be functions of the call's arguments. */
export interface ApprovalOption<Args = unknown> extends Omit<Approval<Args>, keyof SignerRule> {
  /** Only approvers with one of these roles may decide. It may be a function of the arguments. Default: any approver. */
  roles?: FromArguments<Args, readonly string[]>;
  /** How many approvers must sign. It may be a function of the arguments. Default: 1. */
  quorum?: FromArguments<Args, number>;
}

export const signerRuleSchemas = { roles: z.array(is.text).min(1), quorum: is.count };

export const reminderSchemas: OptionSchemas = {
  remindEvery: is.duration,
  escalate: z.strictObject({ after: is.duration, roles: signerRuleSchemas.roles }),
};

export const approvalSchemas: OptionSchemas = {
  when: is.function,
  expiresIn: is.duration,
  roles: z.union([signerRuleSchemas.roles, is.function], 'expected a list of roles, or a function'),
  quorum: z.union([signerRuleSchemas.quorum, is.function], 'expected a whole number above 0, or a function'),
  editable: z.union([is.flag, z.array(is.text).min(1)], 'expected true, or the names of arguments'),
  ...reminderSchemas,
};

export function planReminders({ remindEvery, escalate }: Reminders): ReminderPlan | undefined {
  if (remindEvery === undefined && escalate === undefined) return undefined;
  return {
    everyMs: toMs(remindEvery),
    escalate: escalate && { afterMs: toMs(escalate.after), roles: [...escalate.roles] },
  };
}

/** A plan holds no functions, so in place of one it freezes the least that the function could demand. */
export function planSigners({ roles, quorum }: ApprovalOption): FrozenSignerRule {
  return {
    ...(typeof roles === 'function' ? { rolesVary: true } : { roles }),
    quorum: typeof quorum === 'function' ? 1 : quorum,
  };
}
