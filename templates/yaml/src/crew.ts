import { loadCrew } from 'evercrew';
import { llm } from './model.js';
import { today } from './tools.js';

// The agents and tasks are in config/. This gives code to the names that they use.
export const briefing = loadCrew(new URL('..', import.meta.url), {
  tools: { today },
  llms: { default: llm },
  overrides: { crew: { name: 'briefing' } },
});
