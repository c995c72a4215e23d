import { precheckInput } from '../../define/validate-run-input.js';
import { type JsonObject } from '../../json/json.js';
import { truncate } from '../../text.js';
import { requireExactNumbers } from '../arguments/parse-values.js';
import { type InputOptions, resolveStartTarget, type StartTarget } from '../arguments/start-target.js';
import { createUsageError } from '../arguments/usage-error.js';
import { followOrDetach } from '../runs/follow-run.js';
import type { Session } from '../session.js';

interface Options extends InputOptions {
  id?: string;
  model?: string;
  stream?: boolean;
  detach?: boolean;
  concurrency?: number;
}

export default async function handleRun(session: Session, [name]: [string?], options: Options): Promise<number> {
  const { id, tenant, model, each, concurrency } = options;
  if (concurrency !== undefined && each === undefined) throw createUsageError('--concurrency goes with --each.');
  const target = await resolveStartTarget(session, name, options);
  const rows = each === undefined ? undefined : await readInputRows(session, each, target);
  if (target.entry && !rows) {
    // The client checks the input too, but only after the embedded server has been started.
    await precheckInput(target.entry, target.input, (await session.getProject()).hooks?.beforeKickoff !== undefined);
  }

  const { client } = await session.connect();
  const startOptions = { id, tenant, model, stream: options.stream };
  const run = await (rows
    ? client.startForEach(target.name, rows, { ...startOptions, concurrency })
    : client.start(target.name, target.input, startOptions));
  const stream = options.stream ?? (target.entry?.kind === 'crew' && target.entry.definition.stream);
  return followOrDetach(session, run, { detach: options.detach, stream });
}

/** Reads the file of `--each`. Inputs from the command line are the defaults of every row. */
async function readInputRows(
  { output }: Session,
  path: string,
  { fields, input, entry }: StartTarget,
): Promise<JsonObject[]> {
  const { readRows } = await import('../../io/files/read-rows.js');
  const schema = entry?.kind === 'flow' ? entry.definition.input : undefined;
  const { rows, gaps } = await readRows(path, fields, (where, numbers) => requireExactNumbers(where, numbers, schema));
  if (gaps.length > 0) {
    const lines = `line${gaps.length > 1 ? 's' : ''} ${truncate(gaps.join(', '), 80)}`;
    output.printWarning(`${path} has an empty input on ${lines}. Every line is run, totals and notes too.`);
  }
  return rows.map((row) => ({ ...input, ...row }));
}
