// Reads what a model wrote. Pure functions over text.
import type { ReplyPart } from '../../models/types.js';
import type { Json } from '../../plan/json.js';

const MOST_CALLS = 100;

const marker = (word: string): RegExp => new RegExp(`^[ \\t*#>_-]*${word}[ \\t*_]*:(?:\\*\\*|__)?`, 'im');
const ACTION = marker('Action');
const ACTION_INPUT = /[*_]*Action[ _]Input[ \t*_]*:(?:\*\*|__)?/i;
const OBSERVATION = marker('Observation');
const FINAL_ANSWER = /[*_]*Final Answer[ \t*_]*:(?:\*\*|__)?/i;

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
  const calls = parts.filter(({ type }) => type === 'call');
  if (calls.length === 0) return parts;
  return parts.flatMap((part): ReplyPart[] => {
    if (part.type === 'call') return calls.indexOf(part) < MOST_CALLS ? [part] : [];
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
  const [first] = jsonIn(written, 1);
  return { name, input: first === undefined ? written : JSON.stringify(first) };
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
export function jsonIn(text: string, most = 5): Json[] {
  const whole = parseJson(text.replace(/^```\w*\s*/, '').replace(/```$/, ''));
  if (whole !== undefined) return [whole];
  const found: Json[] = [];
  const opener = /[{[]/g;
  for (let tries = 0; found.length < most && tries < 50; tries++) {
    const start = opener.exec(text)?.index;
    if (start === undefined) break;
    const end = closerOf(text, start);
    const value = end === undefined ? undefined : parseJson(text.slice(start, end));
    if (value !== undefined) found.push(value);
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
