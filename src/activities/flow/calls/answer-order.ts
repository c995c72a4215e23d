// After a reset or a lost workflow task, the workflow makes a step's calls again, and their answers may arrive in another
// order. A function that depends on the order, as one with a `Promise.race` does, would then add other effects to those
// that it has had. So an answer that comes early is held until those that had come before it have been delivered.

import type { CallAnswer } from '../../../protocol/step-calls.js';

export class AnswerOrder {
  /** The answers that the workflow has sent and the function has yet to get. */
  readonly held: CallAnswer[] = [];
  /** The last round of the list whose order is followed. */
  followedRound?: string;
  readonly #delivered = new Set<string>();
  #expected = new Set<string>();

  /** The call whose answer must be delivered next, if any. */
  get nextId(): string | undefined {
    return this.#expected.values().next().value;
  }

  follow(round: string, answers: CallAnswer[]): void {
    this.followedRound = round;
    this.#expected = new Set(answers.map(({ id }) => id).filter((id) => !this.#delivered.has(id)));
  }

  markDelivered(id: string): void {
    this.#delivered.add(id);
    this.#expected.delete(id);
  }

  /** Removes and returns the held answer whose turn has come. */
  takeNext(): CallAnswer | undefined {
    const { nextId } = this;
    const index = this.held.findIndex(({ id }) => nextId === undefined || id === nextId);
    return index < 0 ? undefined : this.held.splice(index, 1)[0];
  }
}
