import { tool } from 'evercrew';
import { z } from 'zod';

export const today = tool({
  name: 'today',
  description: "Gives today's date.",
  input: z.object({}),
  effect: 'read', // it changes nothing, so it may run again after a crash
  run: () => new Date().toDateString(),
});
