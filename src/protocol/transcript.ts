// A conversation as people read it.

import type { Json } from '../json/json.js';

/** What one agent was sent and what it replied, in order. */
export interface Transcript {
  /** Where in the run the agent worked. */
  source: string;
  /** The agent's role. */
  agent: string;
  /** The tools that the agent was offered. */
  tools: Json[];
  /** The messages, with a `notice` wherever a hook changed something or the transcript was compacted. */
  entries: { role: 'system' | 'user' | 'assistant' | 'tool' | 'notice'; text: string; name?: string }[];
}
