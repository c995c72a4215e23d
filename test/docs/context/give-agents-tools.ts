import { z } from 'zod';

/** As the AI SDK's `tool()` returns it. */
export const weather = { inputSchema: z.object({ city: z.string() }), execute: async () => 'Rain.' };
