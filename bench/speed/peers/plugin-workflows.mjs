import { temporalProvider } from '@temporalio/ai-sdk/workflow';
import { proxyActivities } from '@temporalio/workflow';
import { generateText, stepCountIs, tool } from 'ai';
import { z } from 'zod';

const { lookUp } = proxyActivities({ startToCloseTimeout: '1m' });
const inputSchema = z.object({ entry: z.number(), bytes: z.number() });

export async function tasks(prompt, count) {
  const lookup = tool({ description: 'Looks up an entry.', inputSchema, execute: (args) => lookUp(args) });
  const model = temporalProvider.languageModel('gpt-4.1-mini');
  for (let task = 0; task < count; task++)
    await generateText({ model, system: 'You are a clerk.', prompt, tools: { lookup }, stopWhen: stepCountIs(2000) });
}
