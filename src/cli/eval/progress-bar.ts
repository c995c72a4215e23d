// Shows on stderr how far an eval has come: one line that is redrawn in a terminal, and otherwise a line for each tenth.
import type { ScoredRun } from '../../testing/eval/run-eval.js';
import { formatNumber } from '../../text.js';
import type { Output } from '../terminal/terminal-output.js';
import { formatDollars } from '../views/format-values.js';

const BAR_WIDTH = 20;
const PLAIN_LINES = 10;

export class ProgressBar {
  readonly #counts = { completed: 0, failed: 0, skipped: 0 };
  #done = 0;
  #cost = 0;
  #isClosed = false;

  constructor(
    private readonly output: Output,
    private readonly total: number,
  ) {}

  add({ status }: ScoredRun, cost: number): void {
    if (this.#isClosed) return;
    this.#counts[status]++;
    this.#cost = cost;
    const linesBefore = this.#scale(PLAIN_LINES);
    this.#done++;
    if (this.output.canRedraw) this.#draw();
    else if (this.#scale(PLAIN_LINES) > linesBefore) this.output.printNote(this.#describe());
  }

  printNote(message: string): void {
    const isShown = this.output.canRedraw && !this.#isClosed;
    if (isShown) this.output.redrawLine();
    this.output.printNote({ dim: message });
    if (isShown) this.#draw();
  }

  close(): void {
    if (this.output.canRedraw && !this.#isClosed) this.output.redrawLine();
    this.#isClosed = true;
  }

  #scale(steps: number): number {
    return Math.floor((this.#done * steps) / this.total);
  }

  /** A line that wraps could not be redrawn, so it is cut to the terminal's width. */
  #draw(): void {
    const filled = this.#scale(BAR_WIDTH);
    const text = ` ${this.#describe()}`.slice(0, Math.max(0, (process.stderr.columns || 80) - BAR_WIDTH - 1));
    this.output.redrawLine({ cyan: '█'.repeat(filled) }, { dim: '░'.repeat(BAR_WIDTH - filled) }, text);
  }

  #describe(): string {
    const { failed, skipped } = this.#counts;
    return [
      `${formatNumber(this.#done)}/${formatNumber(this.total)} runs`,
      ...(failed > 0 ? [`${formatNumber(failed)} failed`] : []),
      ...(skipped > 0 ? [`${formatNumber(skipped)} over budget`] : []),
      ...(this.#cost > 0 ? [formatDollars(this.#cost)] : []),
    ].join(', ');
  }
}
