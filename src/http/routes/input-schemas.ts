// The parts of queries and bodies that several routes share.

import { z } from 'zod';

export const textSchema = z
  .string()
  .min(1)
  .max(1000)
  .refine((text) => text.trim() !== '' && !/[\p{Cc}\p{Cs}]/u.test(text), 'expected text without control characters');

export const chosenIdSchema = z
  .string()
  .regex(/^\w[\w.:@-]{0,149}$/, 'expected up to 150 letters, digits and the signs _ . : @ -')
  .describe('The same id gives the same run. A tenant gets it back with a prefix, and may use either form.');

export const pageFields = {
  limit: z.coerce.number().int().min(1).max(1000).optional().describe('Default: 100.'),
  cursor: z.string().min(1).max(8000).optional().describe('The "next" of the page before.'),
};

export const tenantField = textSchema.optional().describe('Only for an admin who has no tenant.');

export const timeField = textSchema.optional().describe('An ISO date or time, or a duration before now such as 7d.');

export const jsonObjectSchema = z.record(z.string(), z.unknown());

export const decisionFields = {
  decision: z.string().min(1).describe("One of the request's options, or any text if it has freeText."),
  args: jsonObjectSchema.optional().describe('With an approval: new values for editable arguments.'),
  comment: z.string().optional().describe('A comment to record with the decision.'),
  data: z
    .unknown()
    .optional()
    .describe('The data of feedback, or the result of a call whose unknown outcome is answered with "done".'),
  signature: z.string().optional().describe("An approver's own signature, in place of the server's."),
};
