import { checkId } from '../../client/input-limits.js';
import { type ForgetResult, forgetTenant } from '../../embedded/forget-tenant.js';
import { formatCount } from '../../text.js';
import { createUsageError } from '../arguments/usage-error.js';
import type { Session } from '../session.js';
import { promptForConfirmation } from '../terminal/interactive-prompts.js';
import { formatIdList } from '../views/format-values.js';

export default async function handleForget(
  session: Session,
  _args: [],
  { tenant, dryRun = false, yes }: { tenant: string; dryRun?: boolean; yes?: boolean },
): Promise<number> {
  const { output } = session;
  checkId('A tenant', tenant);
  if (session.hasNoServerData)
    throw createUsageError(
      `Nothing has run in ${session.location.folder}. Go to the project's folder, or give --project or TEMPORAL_ADDRESS.`,
    );
  const question = `Remove all of ${JSON.stringify(tenant)} for good?`;
  if (!dryRun && !yes && output.interactive && !(await promptForConfirmation(session, question))) {
    output.printNote('Nothing was removed.');
    return 2;
  }
  const result = await forgetTenant((await session.connect()).context, tenant, { dryRun });
  output.printJson({ tenant, dryRun, ...result });
  for (const line of describeResult(result, dryRun)) output.print(line);
  return 0;
}

function describeResult({ removed, inTemporal, elsewhere, unattributed }: ForgetResult, dryRun: boolean): string[] {
  const counts = [
    formatCount(removed.runs, 'run'),
    formatCount(removed.businessKeys, 'business key'),
    formatCount(removed.uploads, 'upload'),
  ];
  return [
    `${dryRun ? 'Would remove' : 'Removed'} ${counts.join(', ')}, and the tenant's memories and usage.`,
    removed.runs + removed.businessKeys + removed.uploads + (removed.memories ?? 0) + elsewhere === 0 &&
      'If you expected more, check the spelling of the tenant, capitals included.',
    inTemporal.length > 0 &&
      `Temporal keeps the history of ${formatCount(inTemporal.length, 'run')} until its retention ends: ${formatIdList(inTemporal)}.\n` +
        'A history holds the input, the decisions and every value of up to 4 KB. "temporal workflow delete" removes one sooner.',
    elsewhere > 0 &&
      `Kept ${formatCount(elsewhere, 'run')} of another namespace or server. Run this command there too.`,
    unattributed > 0 &&
      `Kept ${formatCount(unattributed, 'run')} that an earlier release stored without a tenant. "evercrew prune" removes them.`,
    "Schedules, output files, backups and the database's free pages are not touched.",
  ].filter((line) => line !== false);
}
