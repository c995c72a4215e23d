import { scriptedModel } from 'evercrew/testing';

let announced = false;

/** Stands in for a model, so that the project runs and its test passes with no key. */
export const offlineModel = scriptedModel(
  ({ prompt, tools, toolResults }) => {
    if (!announced) {
      console.error(
        'MODEL is not set, so a script plays the agents. For a real model, copy .env.example to .env and edit it.',
      );
      announced = true;
    }
    if (tools.includes('today') && toolResults.length === 0) return { toolCalls: [{ name: 'today' }] };
    return `A scripted answer, not a model's. ${prompt.split('\n')[0]}`;
  },
  { name: 'offline' },
);

export const llm = process.env.MODEL?.trim() || offlineModel;
