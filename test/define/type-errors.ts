import { readFileSync } from 'node:fs';

/** Beyond this, the first line of a message is a dump of types that hides its point. */
const LONGEST_HEADLINE = 350;

const marks = readFileSync(new URL('fixtures/mistakes.ts', import.meta.url), 'utf8')
  .split('\n')
  .flatMap((text, index) => (text.startsWith('// Error: ') ? [{ line: index + 2, expected: text.slice(10) }] : []));

/** Where the compiler's output on the fixtures is not what `mistakes.ts` says that it must be. */
export function surprisesIn(output: string): string[] {
  const messages = output.split(/\n(?! )/).filter((message) => message.trim() !== '');
  const at = (line: number) => messages.filter((message) => message.includes(`mistakes.ts(${line},`));
  const marked = marks.flatMap(({ line }) => at(line));
  return [
    ...messages.filter((message) => !marked.includes(message)),
    ...marked.filter((message) => message.replace(/^.*?: error /, '').split('\n')[0]!.length > LONGEST_HEADLINE),
    ...marks
      .filter(({ line, expected }) => !at(line).join('\n').includes(expected))
      .map(({ line, expected }) => `Line ${line} should say «${expected}», and says «${at(line).join('\n')}»`),
  ];
}
