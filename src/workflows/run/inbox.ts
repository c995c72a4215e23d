import type { Message } from '../../plan/requests.js';
import { ALREADY_RECEIVED } from '../../plan/requests.js';

/** Continue-as-new must carry them all in one payload. */
const MOST_BYTES = 1_000_000;

export interface Letter {
  message: Message;
  size: number;
  /** Tells this delivery from another with the same id. It outlasts a wait that is withdrawn while taking it. */
  ticket: string;
  /** The key of the wait that is looking at it. */
  takenBy?: string;
}

/** Messages that were sent before a `.receive` step wanted them, oldest first. */
export class Inbox {
  constructor(readonly letters: Letter[]) {}

  /** Returns the reason if the message is not kept. Older duplicates are caught by the store when they are taken. */
  add(message: Message, ticket: string): string | undefined {
    if (this.letters.some((letter) => letter.message.id === message.id && letter.message.name === message.name)) {
      return ALREADY_RECEIVED;
    }
    const size = new TextEncoder().encode(JSON.stringify(message)).length + 80;
    if (this.letters.reduce((sum, letter) => sum + letter.size, size) > MOST_BYTES) {
      return 'The run already holds 1 MB of messages that no step has taken. Send this one again later.';
    }
    this.letters.push({ message, size, ticket });
    return undefined;
  }

  next(name: string, key: string): Letter | undefined {
    return this.letters.find((letter) => letter.message.name === name && (letter.takenBy ?? key) === key);
  }

  remove(unwanted: (letter: Letter) => boolean): Letter[] {
    const removed = this.letters.filter(unwanted);
    for (const letter of removed) this.letters.splice(this.letters.indexOf(letter), 1);
    return removed;
  }
}
