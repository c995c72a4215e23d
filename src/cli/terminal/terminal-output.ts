import { escapeHidden, stripControls } from './safe-text.js';

const STYLES = { bold: 1, dim: 2, red: 31, green: 32, yellow: 33, cyan: 36 } as const;

/** Plain text, or text in one style: `{ red: 'failed' }`. */
export type TextPart = string | Partial<Record<keyof typeof STYLES, string>>;

export const toPlainText = (part: TextPart): string => (typeof part === 'string' ? part : Object.values(part).join(''));

/**
 * The only way a command writes to the terminal, so that control characters are always stripped. A command's result
 * goes to stdout, as text or as JSON. Everything else (progress, warnings, hints) is a note, and goes to stderr.
 */
export class Output {
  readonly #writeStdout = process.stdout.write.bind(process.stdout);
  #bufferedNotes: string[] | undefined;
  #midLine = false;

  constructor(readonly wantsJson: boolean) {}

  /** Whether the command may show prompts. */
  get interactive(): boolean {
    return !this.wantsJson && process.stdin.isTTY && process.stderr.isTTY && process.env.TERM !== 'dumb';
  }

  /** Prints a line of the result. Does nothing with `--json`. */
  print(...parts: TextPart[]): void {
    if (!this.wantsJson) this.#writeStdout(`${renderParts(parts, process.stdout)}\n`);
  }

  /** Prints the result, only with `--json`. Hidden characters are escaped and not stripped, so no data is lost. */
  printJson(value: unknown): void {
    if (this.wantsJson) this.#writeStdout(`${escapeHidden(JSON.stringify(value))}\n`);
  }

  /** Prints a line on stderr, after ending the line that `writeFragment` left open. */
  printNote(...parts: TextPart[]): void {
    this.#writeStderr(`${this.#midLine ? '\n' : ''}${renderParts(parts, process.stderr)}\n`);
    this.#midLine = false;
  }

  printWarning(message: string): void {
    this.printNote({ yellow: 'warning: ' }, message);
  }

  /** Writes to stderr without ending the line, for streamed text. */
  writeFragment(part: TextPart): void {
    this.#writeStderr(renderParts([part], process.stderr));
    this.#midLine = true;
  }

  /** Whether stderr is a terminal that can redraw a line. */
  get canRedraw(): boolean {
    return process.stderr.isTTY && process.env.TERM !== 'dumb';
  }

  /** Replaces the current line of stderr, and leaves it open. With no parts, it only erases the line. */
  redrawLine(...parts: TextPart[]): void {
    this.#writeStderr(`\r\x1b[2K${renderParts(parts, process.stderr)}`);
    this.#midLine = parts.length > 0;
  }

  get midLine(): boolean {
    return this.#midLine;
  }

  /** Holds notes back until `prompt` has finished, because they would garble its drawing. */
  async bufferNotesDuring<Result>(prompt: () => Promise<Result>): Promise<Result> {
    const buffered: string[] = (this.#bufferedNotes = []);
    try {
      return await prompt();
    } finally {
      this.#bufferedNotes = undefined;
      process.stderr.write(buffered.join(''));
    }
  }

  /** Sends what the project's own code prints to stderr, so that stdout holds the result alone. */
  redirectStdout(): void {
    process.stdout.write = process.stderr.write.bind(process.stderr);
  }

  async flush(): Promise<void> {
    await new Promise((resolve) => this.#writeStdout('', resolve));
    await new Promise((resolve) => process.stderr.write('', resolve));
  }

  #writeStderr(text: string): void {
    if (this.#bufferedNotes) this.#bufferedNotes.push(text);
    else process.stderr.write(text);
  }
}

function renderParts(parts: TextPart[], stream: NodeJS.WriteStream): string {
  const coloured = stream.isTTY && !process.env.NO_COLOR && process.env.TERM !== 'dumb';
  return parts
    .map((part) => {
      const text = stripControls(toPlainText(part));
      if (typeof part === 'string' || !coloured) return text;
      return `\x1b[${STYLES[Object.keys(part)[0] as keyof typeof STYLES]}m${text}\x1b[0m`;
    })
    .join('');
}
