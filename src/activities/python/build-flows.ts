// A question and a tool call that a Python program makes itself each run as a flow of one step.

import { z } from 'zod';
import type { FlowDefinition } from '../../define/flow-definition.js';
import type { Tool } from '../../define/tool.js';

/** The option that stands for pressing Enter. Any words of a person's own count as this label, with a comment. */
const NO_ANSWER = 'no-answer';

interface FeedbackContext {
  state: { reply: string };
  feedback: { label: string; comment?: string };
}

/** The output is the picked option, the person's words, or both on lines of their own. */
export function buildQuestionFlow(name: string, message: string, options: string[]): FlowDefinition {
  const labels = [...new Set([...options, NO_ANSWER])];
  const save = ({ state, feedback: { label, comment } }: FeedbackContext): void => {
    state.reply = [label === NO_ANSWER ? undefined : label, comment].filter(Boolean).join('\n');
  };
  return {
    name,
    labels,
    state: z.object({ reply: z.string().default('') }),
    steps: [
      {
        method: 'humanFeedback',
        name: 'ask a person',
        message: () => message,
        emit: labels,
        defaultOutcome: NO_ANSWER,
        save,
      },
      {
        method: 'end',
        name: 'return the reply',
        on: { or: labels },
        output: ({ state }: FeedbackContext) => state.reply,
      },
    ],
  };
}

/** A failure is raised in the program as it is, so it is not retried first. */
export function buildToolFlow(name: string, tool: Tool): FlowDefinition {
  return {
    name,
    steps: [
      { method: 'action', name: 'run', tool, retry: 1, args: ({ input }: { input: object }) => ({ ...input }) },
      { method: 'end', name: 'done', on: 'run', output: ({ payload }: { payload: unknown }) => payload },
    ],
  };
}
