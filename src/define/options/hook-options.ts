// The `hooks` option of projects, crews and agents.

import { z } from 'zod';
import type { Message } from '../../models/model-types.js';
import type { CrewResult } from '../../protocol/run-types.js';
import type { Awaitable, CallContext } from '../call-context.js';
import { is } from './check-options.js';

/** A hook returns nothing to continue unchanged, a replacement value, or a refusal with its reason. */
export type HookResult<Change> = Awaitable<Change | { refuse: string } | undefined | void>;

/** What the hooks around a tool call receive. */
interface ToolHookContext extends CallContext {
  /** The tool's name. */
  tool: string;
  /** The role of the calling agent. It is absent for an `.action` step. */
  agent?: string;
  /** The arguments of the call. */
  args: Record<string, unknown>;
}

/**
 * Functions that can inspect, change or refuse a call. A project's hooks run first, then a crew's, then an agent's. A
 * hook may run again after a crash.
 */
export interface Hooks {
  /** Runs before a crew's first task, and may supply missing inputs. A refusal fails the crew. */
  beforeKickoff?(
    call: CallContext & { crew: string; inputs: Record<string, unknown> },
  ): HookResult<{ inputs: Record<string, unknown> }>;
  /** Runs after a crew's last task. A refusal fails the crew. */
  afterKickoff?(call: CallContext & { crew: string; result: CrewResult }): HookResult<{ output: unknown }>;
  /** Runs before each model call. Changed messages apply to this call only. A refusal fails the task. */
  beforeModelCall?(call: CallContext & { agent: string; messages: Message[] }): HookResult<{ messages: Message[] }>;
  /**
   * Runs after each model call, and may replace the reply's text. The transcript and the stream keep the original text.
   * A refusal fails the task.
   */
  afterModelCall?(
    call: CallContext & { agent: string; text: string; toolCalls: { name: string; input: string }[] },
  ): HookResult<{ text: string }>;
  /**
   * Runs before each tool call and before its approval request, so the approver sees the changed arguments. A refusal
   * is returned to the model.
   */
  beforeToolCall?(call: ToolHookContext): HookResult<{ args: Record<string, unknown> }>;
  /** Runs after each tool call. A refusal withholds the result, but the call has already been made. */
  afterToolCall?(call: ToolHookContext & { result: unknown }): HookResult<{ result: unknown }>;
}

const callHookSchemas = {
  beforeModelCall: is.function,
  afterModelCall: is.function,
  beforeToolCall: is.function,
  afterToolCall: is.function,
};
export const agentHooksSchema = z.strictObject(callHookSchemas).partial();
export const hooksSchema = z
  .strictObject({ ...callHookSchemas, beforeKickoff: is.function, afterKickoff: is.function })
  .partial();
