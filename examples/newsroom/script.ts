import type { ScriptedReply, ScriptedRequest } from 'evercrew/testing';

/** Plays every role without a model. Each reply depends only on the request, so it is the same after a restart. */
export function newsroomScript({ system, prompt, toolResults }: ScriptedRequest): ScriptedReply {
  const [first, second] = toolResults.map(({ text }) => text);
  if (system.startsWith('You are Reporter')) {
    const words = /Find the facts on (.*)/.exec(prompt)?.[1];
    return first ?? { toolCalls: [{ name: 'search_archive', args: { words } }] };
  }
  if (system.startsWith('You are Writer')) {
    const facts = prompt.split('Facts:\n')[1] ?? '';
    return facts.replace(/^[^:\n]*: (.)/gm, (_label, letter: string) => letter.toUpperCase()).replaceAll('\n', ' ');
  }

  const topic = /news item on (.*?)\. /.exec(prompt)?.[1] ?? '';
  const delegate = (coworker: string, task: string, context: string): ScriptedReply => ({
    toolCalls: [{ name: 'delegate_work_to_coworker', args: { coworker, task, context } }],
  });
  if (first === undefined) return delegate('Reporter', `Find the facts on ${topic}`, 'Use only the archive.');
  if (second === undefined) return delegate('Writer', 'Write one paragraph.', `Facts:\n${first}`);
  return { json: { headline: `The latest on ${topic}`.slice(0, 80), body: second } };
}
