export { openai } from '@ai-sdk/openai';
