import type { ScheduleOptions } from '../../client/schedules.js';
import { type InputOptions, readTarget } from '../inputs.js';
import type { Session } from '../session.js';
import { badUsage } from '../usage.js';
import { moment } from '../views/format.js';

export default async function schedule(
  session: Session,
  [name]: [string?],
  options: ScheduleOptions & InputOptions,
): Promise<void> {
  const { output } = session;
  const { id, cron, every, timezone, overlap, tenant, model } = options;
  if ((cron === undefined) === (every === undefined)) throw badUsage('Give either --cron "0 9 * * *" or --every 15m.');
  const target = await readTarget(session, name, options);
  const { client } = await session.connect();
  const made = await client.schedule(target.name, target.input, { id, cron, every, timezone, overlap, tenant, model });
  output.json(made);
  output.print(
    `Schedule ${made.id} starts ${made.name}: ${made.when}. Next: ${made.next ? moment(made.next) : 'never'}.`,
  );
  if (await session.leavesNoWorker()) {
    output.note('It fires only while the embedded server runs: ', { cyan: session.commandLine('dev') });
  }
}
