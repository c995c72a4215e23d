import { describeRun } from '../../client/execution.js';
import { oneLine } from '../safe-text.js';
import type { Session } from '../session.js';
import { moment } from '../views/format.js';

interface Options {
  follow?: boolean;
  after?: number;
}

export default async function events(
  session: Session,
  [id]: [string],
  { follow = false, after }: Options,
): Promise<void> {
  const { output } = session;
  const { run, link } = await session.find(id);
  if (follow && !(await describeRun(link, id)).ended) {
    await session.bringWorker();
    // Waiting for the result says so when no worker is there to add events.
    run.result().catch(() => {});
  }
  for await (const event of run.events({ follow, after })) {
    output.json(event);
    const { sequence, time, type, source, payload } = event;
    const details = Object.entries(payload).map(([name, value]) => `${name}=${JSON.stringify(value)}`);
    output.print({ dim: `${String(sequence).padStart(4)} ${moment(time)} ` }, type.padEnd(18), ` ${oneLine(source)}`, {
      dim: details.map((detail) => ` ${detail}`).join(''),
    });
  }
}
