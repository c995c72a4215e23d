import { tool } from 'evercrew';
import { z } from 'zod';

export const role = 'Forecaster';
export const goal = 'Tell the weather.';
export const backstory = 'A sailor.';
/** As the AI SDK's `tool()` returns it. */
export const weather = { inputSchema: z.object({ city: z.string() }), execute: async () => 'Rain.' };
export const priceList = tool({ name: 'price_list', description: 'Prices.', input: z.object({}), run: () => [] });
