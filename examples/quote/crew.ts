import { agent, crew, task, tool } from 'evercrew';
import { z } from 'zod';
import { catalog, findProduct } from './catalog.js';
import { draftSchema } from './draft.js';
import { offlineModel } from './offline-model.js';

/** An agent with no `llm` uses the model in MODEL. */
const llm = process.env.MODEL ? undefined : offlineModel;

const priceList = tool({
  name: 'price_list',
  description: 'Gives the SKU and the unit price of one product.',
  input: z.object({ product: z.string().describe('The product in plain words, such as "standing desk"') }),
  effect: 'read',
  run: ({ product }) => {
    const found = findProduct(product);
    if (!found) return { found: false, weSell: catalog.map(({ name }) => name) };
    return { found: true, sku: found.sku, unitPrice: found.unitPrice };
  },
});

const analyst = agent({
  role: 'Pricing analyst',
  goal: 'Find the list price of everything that a customer asks for',
  backstory: 'You look every price up, and never guess one.',
  tools: [priceList],
  llm,
});

const writer = agent({
  role: 'Sales writer',
  goal: 'Turn prices into a short, correct quote',
  backstory: 'You write warmly, and check your sums.',
  llm,
});

const price = task({
  name: 'price',
  description: 'Look up each product in this request.\n{requirements}\n\nReview of the last draft: {review}',
  expectedOutput: 'One line a product: "QUANTITY x SKU at UNIT PRICE", or "Not sold: WHAT WAS ASKED FOR".',
  agent: analyst,
});

const write = task({
  name: 'write',
  description: 'Draft a quote from the prices that the analyst found.\n\nReview of the last draft: {review}',
  expectedOutput: 'The quote. Its total is the sum of quantity times unit price over all lines.',
  agent: writer,
  context: [price],
  output: draftSchema,
});

export const quoting = crew({ name: 'quoting', tasks: [price, write] });
