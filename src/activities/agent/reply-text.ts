// Reads what a model wrote. Pure functions over text.
import type { ReplyPart } from '../../models/types.js';
import type { Json } from '../../plan/json.js';

export const MOST_CALLS = 100;

const marker = (word: string): RegExp => new RegExp(`^[ \\t*#>_-]*${word}[ \\t*_]*:(?:\\*\\*|__)?`, 'im');
const ACTION = marker('Action');
// Leading marks are counted, as an open-ended run would make the search quadratic on a reply full of them.
const ACTION_INPUT = /[*_]{0,3}Action[ _]Input[ \t*_]*:(?:\*\*|__)?/i;
const OBSERVATION = marker('Observation');
const FINAL_ANSWER = /[*_]{0,3}Final Answer[ \t*_]*:(?:\*\*|__)?/i;

export function textOf(parts: readonly ReplyPart[]): string {
  const text = parts.map((part) => (part.type === 'text' ? part.text : '')).join('');
  return text.replace(/^\s*<think>[\s\S]*?(<\/think>|$)/, '').trim();
}

function upTo(text: string, ...patterns: RegExp[]): string {
  const cuts = patterns.map((pattern) => text.search(pattern)).filter((index) => index >= 0);
  return cuts.length > 0 ? text.slice(0, Math.min(...cuts)).trimEnd() : text;
}

/** A reply as the transcript keeps it. Beside a call, any result or answer was made up before the tool ran, and is dropped. */
export function withoutInventions(parts: ReplyPart[], textMode: boolean): ReplyPart[] {
  if (textMode) {
    const text = textOf(parts);
    const start = actionIn(text) ? text.search(ACTION) : -1;
    return [
      {
        type: 'text',
        text: start < 0 ? text : text.slice(0, start) + upTo(text.slice(start), OBSERVATION, marker('Final Answer')),
      },
    ];
  }
  const kept = new Set(parts.filter(({ type }) => type === 'call').slice(0, MOST_CALLS + 1));
  if (kept.size === 0) return parts;
  return parts.flatMap((part): ReplyPart[] => {
    // One call beyond the limit is kept, so that its result can tell the model of the limit.
    if (part.type === 'call') return kept.has(part) ? [part] : [];
    return [part.type === 'text' ? { ...part, text: upTo(part.text, OBSERVATION, FINAL_ANSWER) } : part];
  });
}

/** The call in a reply of a model without tool calling. An answer may itself have a line that begins "Action:". */
export function actionIn(text: string): { name: string; input: string } | undefined {
  const action = ACTION.exec(text);
  if (!action) return undefined;
  const rest = text.slice(action.index + action[0].length);
  const input = ACTION_INPUT.exec(rest);
  if (!input && FINAL_ANSWER.test(text)) return undefined;
  const name = /[\w-]+/.exec(rest.slice(0, input?.index))?.[0] ?? '';
  const written = input ? rest.slice(input.index + input[0].length).trim() : '';
  return { name, input: jsonTextsIn(written, 1)[0] ?? written };
}

export function finalAnswerIn(text: string): string {
  const found = FINAL_ANSWER.exec(text);
  return found ? text.slice(found.index + found[0].length).trim() : text;
}

export function parseJson(text: string): Json | undefined {
  try {
    return JSON.parse(text) as Json;
  } catch {
    return undefined;
  }
}

/** The JSON values in a text: the whole of it, or else the objects and lists among its prose and code fences. */
export function jsonIn(text: string): Json[] {
  return jsonTextsIn(text, 5).map((found) => JSON.parse(found) as Json);
}

function jsonTextsIn(text: string, most: number): string[] {
  const whole = text.replace(/^```\w*\s*/, '').replace(/```$/, '');
  if (parseJson(whole) !== undefined) return [whole];
  const found: string[] = [];
  const opener = /[{[]/g;
  for (let tries = 0; found.length < most && tries < 50; tries++) {
    const start = opener.exec(text)?.index;
    if (start === undefined) break;
    const end = closerOf(text, start);
    if (end !== undefined && parseJson(text.slice(start, end)) !== undefined) found.push(text.slice(start, end));
    // The inside of a value that is broken or cut off is not an answer of its own.
    if (end !== undefined) opener.lastIndex = end;
    else if (/^[{[]\s*["{[]/.test(text.slice(start, start + 100))) break;
  }
  return found;
}

function closerOf(text: string, start: number): number | undefined {
  let depth = 0;
  let inString = false;
  for (let index = start; index < text.length; index++) {
    const character = text.charAt(index);
    if (inString && character === '\\') index++;
    else if (character === '"') inString = !inString;
    else if (!inString && '{['.includes(character)) depth++;
    else if (!inString && '}]'.includes(character) && --depth === 0) return index + 1;
  }
  return undefined;
}
