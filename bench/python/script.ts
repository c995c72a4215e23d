// What the scripted model decides. It is a pure function of the request, and does not depend on a side's wording:
// call each offered tool once, in order of name, delegate once to the first coworker, then answer.
import { createHash } from 'node:crypto';
import { makeValue, readPythonType, readSchema, type Schema } from './schemas.js';

export interface OfferedTool {
  name: string;
  description?: string;
  parameters?: Schema;
}

/** A request in any provider's format. */
export interface Conversation {
  /** The text of the system and user messages. */
  prompts: string[];
  /** The text of the model's earlier replies. */
  replies: string[];
  /** The names in the model's earlier native tool calls. */
  called: string[];
  tools: OfferedTool[];
  /** The tool that the model is made to call, which is one way to ask for a typed answer. */
  forced?: string;
  schema?: Schema;
}

export type Reply = { text: string } | { tool: string; args: unknown };

const DELEGATE = 'delegate_work_to_coworker';
const STRUCTURED_OUTPUT = 'structured_output';
const DELEGATED_WORK = 'Do the delegated part of this sample.';
const RECALLED_MEMORY = /<data source="memory [\s\S]*?<\/data>/g;
const IGNORED_TOOLS = /^(ask_question_to_coworker|structured_output|code_interpreter|search_memory|save_to_memory)$/;
const SCHEMA_INTRODUCTION = /(?:following format|format exactly|OpenAPI schema|with no other text):\s*(?=\{)/;

/** Guardrails often ask for some length, headings, a list or a source. */
const ANSWER = [
  '# Summary',
  'This is a sample answer from a scripted model. '.repeat(40).trim(),
  '* A sample point\n'.repeat(5).trim(),
  '## Sources',
  '- https://example.com/sample',
].join('\n\n');

/** `addition` is appended to every answer that is plain text. */
export function decide(conversation: Conversation, addition: string): Reply {
  const { prompts, replies, tools, forced } = conversation;
  const prompt = prompts.join('\n');
  const callWithSample = ({ name, parameters = {} }: OfferedTool) => ({ tool: name, args: makeValue(parameters) });
  const forcedTool = tools.find(({ name }) => name === forced);
  if (forcedTool) return callWithSample(forcedTool);

  const actions = replies.flatMap((reply) => /^Action: (.*)/m.exec(reply)?.[1] ?? []);
  const done = new Set([...conversation.called, ...actions].map(sanitizeToolName));
  // A manager may recall the work that it delegated in an earlier task, which does not make it a coworker.
  if (prompt.replace(RECALLED_MEMORY, '').includes(DELEGATED_WORK)) done.add(DELEGATE);
  const next = (tools.length > 0 ? tools : readTextTools(prompt))
    .map((tool) => ({ ...tool, key: sanitizeToolName(tool.name) }))
    .filter(({ key }) => !done.has(key) && !IGNORED_TOOLS.test(key))
    .sort((a, b) => a.key.localeCompare(b.key))[0];
  if (next) {
    const args = next.key === DELEGATE ? makeDelegation(next) : makeValue({ type: 'object', ...next.parameters });
    if (tools.length > 0) return { tool: next.name, args };
    return { text: `Thought: I will use a tool.\nAction: ${next.name}\nAction Input: ${JSON.stringify(args)}` };
  }

  const answerTool = tools.find(({ name }) => name === STRUCTURED_OUTPUT);
  if (answerTool) return callWithSample(answerTool);
  if (conversation.schema) return { text: JSON.stringify(makeValue(conversation.schema)) };
  const described = prompt.split(SCHEMA_INTRODUCTION).slice(1).at(-1);
  const answer = described ? JSON.stringify(makeValue(readSchema(described))) : `${ANSWER}\n\n${addition}`.trim();
  const usesText = tools.length === 0 && prompt.includes('Final Answer:');
  return { text: usesText ? `Thought: I can answer.\nFinal Answer: ${answer}` : answer };
}

/** Both sides list the roles in the tool's description: Evercrew in quotes, and CrewAI without. */
function makeDelegation({ description = '' }: OfferedTool): unknown {
  const [, quoted, plain] = /coworkers[^:]*: (?:"([^"]+)"|([^,\n]+))/.exec(description) ?? [];
  return { task: DELEGATED_WORK, context: 'sample', coworker: quoted ?? plain };
}

/** Reads the tools of a ReAct prompt. CrewAI 1.x gives their arguments as JSON Schema, and 0.x as a Python dict. */
function readTextTools(prompt: string): OfferedTool[] {
  const listed = prompt.matchAll(/^Tool Name: (.*)\nTool Arguments: ([\s\S]*?)\nTool Description: (.*)/gm);
  return [...listed].map(([, name = '', source = '', description]) => {
    if (!source.startsWith("{'")) return { name, description, parameters: readSchema(source) };
    const fields = [...source.matchAll(/'(\w+)': \{'description': .*?, 'type': '([^']*)'\}/g)];
    const properties = Object.fromEntries(fields.map(([, key = '', type = '']) => [key, readPythonType(type)]));
    return { name, description, parameters: { properties } };
  });
}

/** Gives the name under which CrewAI 1.x offers a tool. */
export function sanitizeToolName(name: string): string {
  const words = name
    .normalize('NFKD')
    .replace(/\P{ASCII}/gu, '')
    .replace(/(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])/g, '_')
    .replace(/['"]/g, '');
  const joined = (words.toLowerCase().match(/[a-z0-9]+/g) ?? []).join('_');
  if (joined.length <= 64) return joined;
  return `${joined.slice(0, 55).replace(/_$/, '')}_${createHash('sha256').update(joined).digest('hex').slice(0, 8)}`;
}
