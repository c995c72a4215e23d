// Validates the data of a message or of a feedback reply. Data that does not fit is refused, and never fails the run.

import type { z } from 'zod';
import { describeIssues } from '../../define/schema/zod-schemas.js';
import type { Json } from '../../json/json.js';
import { toLenientJson } from '../../json/lenient-json.js';
import { FailureError } from '../../protocol/failure.js';
import { holdUploads } from '../files/find-uploads.js';
import type { OperationContext } from '../operation-context.js';
import { toFailure } from '../user-code/to-failure.js';

/** `taint` is that of the uploads in the data. */
export async function parseSignalData(
  context: OperationContext,
  schema: z.ZodType | undefined,
  given: Json | undefined,
): Promise<{ data: Json | undefined; taint: string[] } | { ignored: string }> {
  let data = given;
  try {
    const parsed = await schema?.safeParseAsync(data);
    if (parsed?.error) return { ignored: `The data does not fit the step's schema: ${describeIssues(parsed.error)}` };
    if (parsed) data = toLenientJson(parsed.data);
  } catch (error) {
    return { ignored: `The step's schema threw on the data: ${toFailure(error).message}` };
  }
  try {
    return { data, taint: await holdUploads(context, [given, data]) };
  } catch (error) {
    if (error instanceof FailureError) return { ignored: error.message };
    throw error;
  }
}
