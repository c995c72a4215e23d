import { describeRun } from '../../client/describe-run.js';
import { EvercrewError } from '../../errors.js';
import { truncate } from '../../text.js';
import { followOrDetach } from '../runs/follow-run.js';
import type { Session } from '../session.js';
import { promptForConfirmation } from '../terminal/interactive-prompts.js';
import { toSingleLine } from '../terminal/safe-text.js';

export default async function handleUndo(
  session: Session,
  [id]: [string],
  { detach, yes }: { detach?: boolean; yes?: boolean },
): Promise<number> {
  const { output } = session;
  const { run, context } = await session.findRun(id);
  if (!(await describeRun(context, id)).ended)
    throw new EvercrewError(
      'run_open',
      `Run "${id}" is still open. To stop it and undo its effects: ${session.formatCommand('cancel', id, '--undo')}`,
    );
  if (!yes && output.interactive) {
    const effects = (await run.receipts()).filter(({ state, undoes }) => state === 'done' && !undoes).reverse();
    for (const { tool, args } of effects)
      output.printNote(`  ${tool} `, { dim: truncate(toSingleLine(JSON.stringify(args) ?? ''), 200) });
    if (!(await promptForConfirmation(session, 'Undo the effects of this run?'))) {
      output.printNote('Nothing was undone.');
      return 2;
    }
  }
  return followOrDetach(session, await run.undo(), { detach });
}
