import type { Session } from '../session.js';
import { moment, printTable } from '../views/format.js';

export default async function schedules(session: Session): Promise<void> {
  const found = session.isBlank ? [] : await (await session.connect()).client.schedules();
  session.output.json(found);
  if (found.length === 0) return session.output.note('No schedules.');
  const rows = found.map(({ id, name, when, paused, next, runs }) => [
    id,
    name,
    when,
    paused ? 'paused' : next ? moment(next) : 'never',
    runs.at(-1) ?? '',
  ]);
  printTable(session.output, ['ID', 'NAME', 'WHEN', 'NEXT', 'LAST RUN'], rows);
}
