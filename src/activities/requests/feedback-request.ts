// Builds the request of a `.humanFeedback` step or a task's review, and finds out which replies the step accepts.

import type { z } from 'zod';
import type { StepDefinition } from '../../define/flow-definition.js';
import type { JsonObject } from '../../json/json.js';
import type { RequestSpec, SignerRule } from '../../protocol/requests.js';
import { getTaint, joinTaint } from '../../protocol/stored-value.js';
import { computeRequestDigest } from '../../security/approvals/request-digest.js';
import { type Operation, type OperationContext, refuseOperation } from '../operation-context.js';
import { formatRequestBody, formatRequestSchema } from './require-settlement.js';
import { listSignerRules } from './votes.js';

export const createFeedbackRequest: Operation<'question'> = async (
  context,
  { text, options, freeText, shows, feedback },
) => {
  const { store } = context;
  const fields = shows && ((await store.artifacts.fetch(shows)) as JsonObject);
  const message = appendFields(await store.artifacts.fetchText(text), fields);
  const taint = joinTaint(getTaint(text), getTaint(shows));
  const schema = findFeedbackSchema(context, { feedback });
  return {
    kind: 'feedback',
    digest: computeRequestDigest({ kind: 'feedback', message, options }),
    options,
    freeText,
    taint: taint.length > 0 ? taint : undefined,
    schema: schema && formatRequestSchema(schema),
    feedback,
    ...(await formatRequestBody(store, message)),
  };
};

/** The fields become part of the message, so that the digest covers them and no client can leave them out. */
function appendFields(message: string, fields: JsonObject = {}): string {
  const sections = Object.entries(fields).flatMap(([name, value]) => {
    const text = typeof value === 'string' ? value : JSON.stringify(value, null, 2);
    return message.includes(text) ? [] : [`${name}:\n${text}`];
  });
  return [message, ...sections].join('\n\n');
}

/** The run waits if its plan says that replies are validated, and this worker cannot do that. */
export function findFeedbackSchema(
  context: OperationContext,
  { feedback }: Pick<RequestSpec, 'feedback'>,
): z.ZodType | undefined {
  const schema = findDeployedStep(context, feedback)?.schema;
  if (schema || !feedback?.validates) return schema;
  return refuseOperation(
    `No worker has the schema of step "${feedback.step}" of flow "${feedback.flow}". The run goes on when one that has it appears.`,
  );
}

/** An answer that clears taint takes the place of approvals, so the project's defaults for those apply to it. */
export async function listFeedbackRules(context: OperationContext, { feedback }: RequestSpec): Promise<SignerRule[]> {
  const [frozen, deployed] = [{ roles: feedback?.roles }, { roles: findDeployedStep(context, feedback)?.roles }];
  return feedback?.clears ? listSignerRules(context, frozen, deployed) : [frozen, deployed];
}

function findDeployedStep(
  { project }: OperationContext,
  feedback: RequestSpec['feedback'],
): Extract<StepDefinition, { method: 'humanFeedback' }> | undefined {
  const entry = feedback && project.catalogue.get(feedback.flow);
  const step = entry?.kind === 'flow' ? entry.definition.steps.find(({ name }) => name === feedback?.step) : undefined;
  return step?.method === 'humanFeedback' ? step : undefined;
}
