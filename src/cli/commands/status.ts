import { describeRun } from '../../client/execution.js';
import type { Part } from '../output.js';
import { oneLine } from '../safe-text.js';
import type { Session } from '../session.js';
import { spent, state } from '../views/format.js';
import { decisionCommands, requestLines } from '../views/request.js';

export default async function status(session: Session, [id]: [string]): Promise<void> {
  const { output } = session;
  const { run, link } = await session.find(id);
  if (!(await describeRun(link, id)).ended) {
    // A project that does not load is no reason to withhold what the server knows.
    await session.bringWorker().catch((error: Error) => output.note({ yellow: 'warning: ' }, error.message));
  }
  const found = await run.status();
  output.json({ ...found, url: run.url });

  const fact = (name: string, value: Part | undefined) => {
    if (value) output.print({ dim: name.padEnd(9) }, typeof value === 'string' ? oneLine(value) : value);
  };
  fact('Run', `${id} (${found.name})`);
  fact('Status', state(found.status));
  fact('Outcome', found.outcome);
  fact('Error', found.error && `${found.error.code}: ${found.error.message}`);
  fact('Stage', found.stage.join(', '));
  fact('Tenant', found.tenant);
  fact('Usage', spent(found));
  const lasts = !(await session.leavesNoWorker());
  fact('Web UI', lasts ? run.url : undefined);
  for (const { kind, reason } of found.notices) {
    fact(kind === 'blocked' ? 'Blocked' : 'Waiting', { yellow: oneLine(reason) });
  }
  for (const { signal, accepted, reason } of found.signals.slice(-5)) {
    if (!accepted) fact('Ignored', `a ${signal} signal: ${reason}`);
  }
  for (const request of found.pending) {
    for (const line of [[], ...requestLines(request), ['To decide:'], ...decisionCommands(session, id, request)]) {
      output.print(...line);
    }
  }
  if (['running', 'waiting'].includes(found.status) && found.pending.length === 0) await session.sayHowItGoesOn(id);
}
