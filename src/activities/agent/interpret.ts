import type { z } from 'zod';
import { plainRole } from '../../define/agent.js';
import { fill } from '../../define/placeholders.js';
import { describeIssues } from '../../define/schemas.js';
import type { ModelReply, ReplyPart } from '../../models/types.js';
import type { Answer, Move, ToolCall } from '../../plan/crew.js';
import { quoted } from '../../plan/failure.js';
import { canonical, clip, isRecord, type Json, own } from '../../plan/json.js';
import { toJson } from '../../plan/json-value.js';
import type { TurnCall } from '../../plan/operations.js';
import { shortKey } from '../../secrets/digest.js';
import type { Store } from '../../store/open.js';
import { hasHook } from '../hooks.js';
import { parseArguments } from '../tools/arguments.js';
import { isInterruption, looseJson, toFailure } from '../user-code.js';
import { DELEGATIONS, offeredTools } from './offer.js';
import type { Post } from './post.js';
import { actionIn, finalAnswerIn, jsonIn, MOST_CALLS, parseJson, textOf } from './reply-text.js';

type Call = Omit<Extract<ReplyPart, { type: 'call' }>, 'type'>;

/** What a reply amounts to. Nothing that a model can write makes this throw. */
export async function interpret(
  store: Store,
  post: Post,
  turn: TurnCall,
  parts: ReplyPart[],
  finish: ModelReply['finish'],
): Promise<Move> {
  const { prompts, output } = post;
  const { textMode, tools, coworkers } = turn.agent;
  const fault = (code: string, problem: string, correction = fill(prompts.invalid, { problem })): Move => ({
    kind: 'fault',
    code,
    problem,
    correction: { value: correction },
  });

  const text = textOf(parts);
  const action = textMode && tools.length + coworkers.length > 0 ? actionIn(text) : undefined;
  if (action && turn.mode === 'answer')
    return fault('no_answer', 'it called a tool when it had to answer.', prompts.answerNow);
  const calls = action ? [{ id: `call-${turn.turn}`, ...action }] : parts.filter((part) => part.type === 'call');
  if (calls.length > 0) {
    const read = (call: Call, index: number): ToolCall | Promise<ToolCall> => {
      if (index >= MOST_CALLS)
        return mistake(call, `A reply may hold ${MOST_CALLS} calls. This one and any after it were not made.`);
      // A call that was cut off before its arguments looks like one that has none.
      const cutOff = finish === 'length' && index === calls.length - 1 && !hasArguments(call);
      if (cutOff) return mistake(call, 'The call was cut off at the length limit. Make it shorter.');
      return readCall(store, post, turn, call);
    };
    return { kind: 'calls', calls: await Promise.all(calls.map(async (call, index) => read(call, index))) };
  }

  if (finish === 'filtered') return fault('filtered', "the provider's content filter stopped the reply.");
  if (finish === 'length')
    return fault('cut_off', 'the reply was cut off at the length limit (settings.maxTokens).', prompts.cutOff);
  const raw = textMode ? finalAnswerIn(text) : text;
  if (raw === '') return fault('empty_reply', 'the reply was empty.', prompts.empty);
  const answer = await readAnswer(store, raw, output);
  return typeof answer === 'string' ? fault('bad_output', answer) : { kind: 'answer', answer };
}

/** An answer with its parsed value, or why it does not fit the schema. */
export async function readAnswer(
  { artifacts }: Store,
  raw: string,
  schema: z.ZodType | undefined,
): Promise<Answer | string> {
  if (!schema) return { raw: await artifacts.stow(raw) };
  const found = jsonIn(raw);
  let problem = found.length === 0 ? 'it is not valid JSON.' : undefined;
  // A schema for a string or an enum is also met by the bare text.
  for (const candidate of [...found, raw]) {
    try {
      const parsed = await schema.safeParseAsync(toJson(candidate, 'The answer'));
      if (parsed.success)
        return { raw: await artifacts.stow(raw), value: await artifacts.stow(looseJson(parsed.data) ?? null) };
      problem ??= `it does not match the schema: ${describeIssues(parsed.error)}`;
    } catch (error) {
      if (isInterruption(error)) throw error;
      problem ??= toFailure(error).message;
    }
  }
  return problem ?? 'it does not match the schema.';
}

function hasArguments({ input }: Call): boolean {
  return Object.keys(parseJson(input) ?? {}).length > 0;
}

function mistake({ id, name, input }: Call, problem: string): ToolCall {
  return { id, name: clip(name, 100), fingerprint: shortKey(name, input).slice(0, 12), kind: 'mistake', problem };
}

async function readCall(store: Store, post: Post, { agent }: TurnCall, written: Call): Promise<ToolCall> {
  const { id, input } = written;
  const names = offeredTools(post, agent.tools, agent.coworkers).map((tool) => tool.name);
  const name = clip(written.name, 100);
  let args = input.trim() === '' ? {} : parseJson(input);
  // Some models encode the arguments twice.
  if (typeof args === 'string') args = parseJson(args);
  try {
    if (!names.includes(name))
      throw new Error(`There is no tool named ${JSON.stringify(name)}. The tools are ${quoted(names)}.`);
    if (!isRecord(args)) throw new Error('The arguments must be one valid JSON object.');
    const call = { id, name, fingerprint: shortKey(name, canonical(toJson(args, 'The arguments'))).slice(0, 12) };
    const tool = post.tools.find((one) => one.name === name);
    if (!tool) return { ...call, ...(await readDelegation(store, name, args, agent.coworkers)) };
    // A hook may yet put the arguments right.
    if (!hasHook(post.hooks, 'beforeToolCall')) await parseArguments(tool, args);
    return { ...call, kind: 'tool', args: await store.artifacts.stow(args) };
  } catch (error) {
    if (isInterruption(error)) throw error;
    return mistake(written, toFailure(error).message);
  }
}

async function readDelegation(
  { artifacts }: Store,
  name: string,
  args: Json,
  coworkers: TurnCall['agent']['coworkers'],
): Promise<Pick<Extract<ToolCall, { kind: 'delegation' }>, 'kind' | 'coworker' | 'work'>> {
  const parsed = own<{ input: z.ZodType<{ coworker: string; context: string; task?: string; question?: string }> }>(
    DELEGATIONS,
    name,
  )?.input.safeParse(args);
  if (!parsed?.success)
    throw new Error(`The arguments for ${name} are not valid: ${parsed ? describeIssues(parsed.error) : ''}`);
  const { coworker: asked, context, task, question } = parsed.data;
  const wanted = plainRole(asked.replace(/^\s*\[|\]\s*$/g, ''));
  const coworker = coworkers.find(({ role }) => plainRole(role) === wanted);
  if (!coworker)
    throw new Error(
      `There is no coworker ${JSON.stringify(clip(asked, 100))}. The coworkers are ${quoted(coworkers.map(({ role }) => role))}.`,
    );
  const work = [task ?? question, context].filter(Boolean).join('\n\n');
  return { kind: 'delegation', coworker: coworker.name, work: await artifacts.stow(work) };
}
