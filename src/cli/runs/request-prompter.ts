import type { Run } from '../../client/run-handle.js';
import { EvercrewError } from '../../errors.js';
import type { PendingRequest } from '../../protocol/requests.js';
import type { RunStatus } from '../../protocol/run-types.js';
import type { Session } from '../session.js';
import { toSingleLine } from '../terminal/safe-text.js';
import { formatDecisionCommands, formatRequest } from '../views/request-view.js';

/**
 * Shows what a run waits for to the person who is following it. Each notice and request is printed once. In a terminal
 * it also prompts for the decisions, one request at a time.
 */
export class RequestPrompter {
  readonly #shownRequestIds = new Set<string>();
  #shownReasons: string[] = [];
  #openPrompt: { requestId: string; controller: AbortController; closed: Promise<void> } | undefined;

  constructor(
    private readonly session: Session,
    private readonly run: Run,
    /** Called when a prompt has closed, so that the next request need not wait for the next status poll. */
    private readonly onPromptClosed: () => void,
  ) {}

  /** `hasRequestDetails` is false when no worker answered the status query, so that the requests are incomplete. */
  update({ notices, pending }: RunStatus, hasRequestDetails: boolean): void {
    this.#printNewNotices(notices);
    if (!hasRequestDetails) return;

    const prompt = this.#openPrompt;
    // The request was decided elsewhere, or it expired, while its prompt was on the screen.
    if (prompt && !pending.some(({ id }) => id === prompt.requestId)) prompt.controller.abort();
    for (const request of pending) {
      if (!this.#openPrompt && !this.#shownRequestIds.has(request.id)) this.#showRequest(request);
    }
  }

  async close(): Promise<void> {
    this.#openPrompt?.controller.abort();
    await this.#openPrompt?.closed;
  }

  #printNewNotices(notices: RunStatus['notices']): void {
    // Retries are left out, because their events are printed as progress.
    const persistent = notices.filter(({ kind }) => kind !== 'retrying');
    for (const { kind, reason } of persistent) {
      if (this.#shownReasons.includes(reason)) continue;
      const text = toSingleLine(reason);
      this.session.output.printNote(kind === 'blocked' ? { yellow: `Blocked: ${text}` } : { dim: `  ${text}` });
    }
    this.#shownReasons = persistent.map(({ reason }) => reason);
  }

  #showRequest(request: PendingRequest): void {
    const { output } = this.session;
    this.#shownRequestIds.add(request.id);
    for (const line of [[], ...formatRequest(request)]) output.printNote(...line);
    // A prompt can neither sign a decision nor give it data.
    if (!output.interactive || request.signatures || (request.kind === 'feedback' && request.schema))
      return this.#printDecisionCommands(request);

    const controller = new AbortController();
    const closed = this.#promptAndAnswer(request, controller.signal).finally(() => {
      this.#openPrompt = undefined;
      this.onPromptClosed();
    });
    this.#openPrompt = { requestId: request.id, controller, closed };
  }

  async #promptAndAnswer(request: PendingRequest, signal: AbortSignal): Promise<void> {
    const { output } = this.session;
    const { promptForDecision } = await import('../terminal/interactive-prompts.js');
    const choice = signal.aborted ? undefined : await promptForDecision(this.session, request, signal);
    if (!choice && signal.aborted)
      return output.printNote({ dim: 'That request was settled elsewhere, or has lapsed.' });
    if (!choice) return this.#printDecisionCommands(request);
    try {
      await this.run.answer(request, choice.decision, { comment: choice.comment });
    } catch (error) {
      if (error instanceof EvercrewError && error.code === 'client_closed') return;
      output.printNote({ red: (error as Error).message });
      // If the request is still pending, the next status update prompts for it again.
      this.#shownRequestIds.delete(request.id);
    }
  }

  #printDecisionCommands(request: PendingRequest): void {
    this.session.output.printNote('Waiting for a decision. From another terminal:');
    for (const line of formatDecisionCommands(this.session, this.run.id, request))
      this.session.output.printNote(...line);
  }
}
