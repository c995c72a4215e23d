import type { z } from 'zod';
import { describeRun, fetchRunOwner } from '../../client/describe-run.js';
import { EvercrewError } from '../../errors.js';
import { isRecord } from '../../json/json.js';
import { readJsonArgument } from '../arguments/parse-values.js';
import { parseFileArguments, uploadFiles } from '../arguments/upload-files.js';
import { createUsageError } from '../arguments/usage-error.js';
import { finishAfterSignal } from '../runs/finish-after-signal.js';
import type { Session } from '../session.js';

export default async function handleSend(
  session: Session,
  [id, name, json]: [string, string, string?],
  { messageId, file }: { messageId?: string; file?: string[] },
): Promise<void> {
  let data =
    json === undefined ? undefined : await readJsonArgument('The data', json, () => findMessageSchema(session, name));
  const { run, context } = await session.findRun(id);
  if (file) {
    if (data !== undefined && !isRecord(data)) throw createUsageError('With --file, the data must be a JSON object.');
    const described = await describeRun(context, id);
    if (described.ended)
      throw new EvercrewError('run_closed', `Run "${id}" has already ended, so it takes nothing more.`);
    const owner = await fetchRunOwner(context, described);
    const schema = await findMessageSchema(session, name);
    data = { ...data, ...(await uploadFiles(session, parseFileArguments(file), owner?.tenant, schema)) };
  }
  await session.ensureWorker();
  const { id: sentId, confirmed } = await run.send(name, data, { id: messageId });
  session.output.print(confirmed ? { green: 'Sent.' } : { yellow: 'Delivered, but not yet confirmed.' });
  session.output.printJson({ id, message: sentId, confirmed });
  await finishAfterSignal(session, id);
}

/** Returns the message's schema, if exactly one step of the local project receives a message of that name. */
async function findMessageSchema(session: Session, message: string): Promise<z.ZodType | undefined> {
  const entries = [...((await session.prepareProjectIfAny())?.catalogue.values() ?? [])];
  const [step, another] = entries
    .flatMap((entry) => (entry.kind === 'flow' ? entry.definition.steps : []))
    .filter(({ method, name }) => method === 'receive' && name === message);
  return step?.method === 'receive' && !another ? step.schema : undefined;
}
