import { readFileSync } from 'node:fs';

/** A compiler message whose first line is longer than this is a dump of types that hides the mistake. */
const MAX_HEADLINE_LENGTH = 380;

const expectedErrors = readFileSync(new URL('fixtures/mistakes.ts', import.meta.url), 'utf8')
  .split('\n')
  .flatMap((text, index) => (text.startsWith('// Error: ') ? [{ line: index + 2, expected: text.slice(10) }] : []));

/** Lists the differences between the compiler's output and the "Error:" comments in `mistakes.ts`. */
export function findUnexpectedOutput(output: string): string[] {
  const messages = output.split(/\n(?! )/).filter((message) => message.trim() !== '');
  const findMessagesAt = (line: number) => messages.filter((message) => message.includes(`mistakes.ts(${line},`));
  const expectedMessages = expectedErrors.flatMap(({ line }) => findMessagesAt(line));
  return [
    ...messages.filter((message) => !expectedMessages.includes(message)),
    ...expectedMessages.filter(
      (message) => message.replace(/^.*?: error /, '').split('\n')[0]!.length > MAX_HEADLINE_LENGTH,
    ),
    ...expectedErrors
      .filter(({ line, expected }) => !findMessagesAt(line).join('\n').includes(expected))
      .map(
        ({ line, expected }) => `Line ${line} should say «${expected}», and says «${findMessagesAt(line).join('\n')}»`,
      ),
  ];
}
