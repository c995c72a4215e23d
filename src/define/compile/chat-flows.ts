// A chat with one of the project's `agents` is a run of a flow that receives a message, answers it in a thread, and
// listens again. Runs of these flows are stored, so their names and steps are fixed.

import { z } from 'zod';
import type { Agent } from '../agent.js';
import { file } from '../file.js';
import { type AnyFlow, flow } from '../flow.js';
import { is } from '../options/check-options.js';
import { or } from '../steps/triggers.js';
import { buildCatalogue, type Catalogue, type CatalogueEntry } from './catalogue.js';

export const getChatFlowName = ({ name }: Agent): string => `${name}.chat`;

function createChatFlow(agent: Agent): AnyFlow {
  return flow({ name: getChatFlowName(agent), labels: ['listening', 'idle'] })
    .start('open', { run: () => null })
    .receive('message', {
      on: or('open', 'listening'),
      schema: z.object({ text: z.string(), files: z.array(file()).default([]) }),
      maxAttempts: 'unlimited',
      expiresIn: '90d',
      onExpired: 'idle',
    })
    .agent('answer', {
      on: 'message',
      agent,
      thread: 'chat',
      prompt: ({ payload }) => payload.text || 'See the attached files.',
      inputFiles: ({ payload }) => payload.files,
      onError: 'listening',
    })
    .router('listen', { on: 'answer', emit: ['listening'], run: () => 'listening' })
    .end('closed', { on: 'idle' });
}

/** Finds the chat flows by name, but does not list them, because the user has not defined them. */
class CatalogueWithChats extends Map<string, CatalogueEntry> {
  readonly #agents: ReadonlyMap<string, Agent>;
  readonly #chats = new Map<string, CatalogueEntry | undefined>();

  constructor(catalogue: Catalogue, agents: readonly Agent[]) {
    super(catalogue);
    this.#agents = new Map(agents.map((agent) => [getChatFlowName(agent), agent]));
  }

  override get(name: string): CatalogueEntry | undefined {
    const agent = this.#agents.get(name);
    if (super.has(name) || !agent || !is.name.safeParse(name).success) return super.get(name);
    if (!this.#chats.has(name)) this.#chats.set(name, buildCatalogue([createChatFlow(agent)]).get(name));
    return this.#chats.get(name);
  }

  override has(name: string): boolean {
    return this.get(name) !== undefined;
  }
}

export function addChatFlows(catalogue: Catalogue, agents: readonly Agent[]): Catalogue {
  return new CatalogueWithChats(catalogue, agents);
}
