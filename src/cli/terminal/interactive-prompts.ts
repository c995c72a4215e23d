// The CLI's interactive prompts. They draw on stderr, so that stdout holds only the command's result.
import { confirm, isCancel, select, text } from '@clack/prompts';
import type { PendingRequest } from '../../protocol/requests.js';
import type { Interruption } from './interruption.js';
import { toSingleLine } from './safe-text.js';
import type { Output } from './terminal-output.js';

/** What a prompt needs of the command's `Session`. */
export interface PromptTerminal {
  readonly output: Output;
  readonly interruption: Interruption;
}

export interface PromptedDecision {
  decision: string;
  comment?: string;
}

const UNKNOWN_OUTCOME_HINTS: Record<string, string> = {
  done: 'it did happen',
  retry: 'it did not; run it again',
  fail: 'treat it as failed',
};
// The menu's other values are indexes into the request's options.
const DECIDE_LATER = -1;
const FREE_TEXT = -2;

/** Returns undefined if the person chooses to decide later, or if `signal` closes the prompt. */
export function promptForDecision(
  terminal: PromptTerminal,
  request: PendingRequest,
  signal: AbortSignal,
): Promise<PromptedDecision | undefined> {
  const common = { output: process.stderr, signal };
  return runPrompt<PromptedDecision | undefined>(terminal, signal, async () => {
    const picked = await select({
      ...common,
      message: 'Your decision',
      // "decide later" comes first, so that a stray Enter decides nothing.
      options: [
        { value: DECIDE_LATER, label: 'decide later' },
        ...request.options.map((option, value) => ({
          value,
          label: toSingleLine(option),
          hint: request.kind === 'outcome_unknown' ? UNKNOWN_OUTCOME_HINTS[option] : undefined,
        })),
        ...(request.freeText ? [{ value: FREE_TEXT, label: 'answer in your own words' }] : []),
      ],
    });
    if (typeof picked !== 'number') return picked;
    if (picked === DECIDE_LATER) return undefined;
    const decision = request.options[picked];
    if (decision === 'approve') return { decision };
    const typedText = await text({
      ...common,
      message: decision === undefined ? 'Your answer' : 'A comment (optional)',
      validate: (typed) => (decision === undefined && !typed?.trim() ? 'Write something.' : undefined),
    });
    if (typeof typedText !== 'string') return typedText;
    return decision === undefined ? { decision: typedText } : { decision, comment: typedText || undefined };
  });
}

export async function promptForInput(terminal: PromptTerminal, name: string, label = 'Input'): Promise<string> {
  const showPrompt = () => text({ message: `${label} {${toSingleLine(name)}}`, output: process.stderr });
  return (await runPrompt<string>(terminal, undefined, showPrompt)) ?? '';
}

export async function promptForChoice<const Value extends string>(
  terminal: PromptTerminal,
  question: string,
  choices: { value: Value; label?: string; hint?: string }[],
): Promise<Value> {
  const options = choices.map(({ value, label = value, hint }) => ({ value, label: toSingleLine(label), hint }));
  const showPrompt = () => select<string>({ message: toSingleLine(question), options, output: process.stderr });
  return (await runPrompt<string>(terminal, undefined, showPrompt)) as Value;
}

/** Returns true without prompting when there is no terminal, because a script's command line states its intent. */
export async function promptForConfirmation(terminal: PromptTerminal, message: string): Promise<boolean> {
  if (!terminal.output.interactive) return true;
  const showPrompt = () => confirm({ message, initialValue: false, output: process.stderr });
  return (await runPrompt(terminal, undefined, showPrompt)) === true;
}

async function runPrompt<Answer>(
  { output, interruption }: PromptTerminal,
  signal: AbortSignal | undefined,
  showPrompt: () => Promise<Answer | symbol>,
): Promise<Answer | undefined> {
  const answer = await output.bufferNotesDuring(showPrompt);
  if (!isCancel(answer)) return answer as Answer;
  if (signal?.aborted) return undefined;
  // A prompt reads Ctrl-C as a key press, so no SIGINT is raised. Interrupt by hand, and wait for `main.ts` to exit.
  interruption.interrupt();
  return new Promise(() => {});
}
