import { checkProject } from '../../inspect/check.js';
import type { Session } from '../session.js';
import { counted, printTable } from '../views/format.js';

export default async function check(session: Session): Promise<number> {
  const { output } = session;
  const report = await checkProject(() => session.project());
  output.json(report);
  const rows = report.runnables.map(({ name, kind, inputs }) => [name, kind, inputs.join(', ')]);
  if (rows.length > 0) printTable(output, ['NAME', 'KIND', 'INPUTS'], rows);
  const paths = report.exposures.map(({ source, path, effect, guarded }) => [
    source,
    path.join(' → '),
    effect,
    guarded ? 'approval' : 'NONE',
  ]);
  if (paths.length > 0) printTable(output, ['UNTRUSTED SOURCE', 'PATH', 'EFFECT', 'GUARD'], paths);
  for (const warning of report.warnings) output.note({ yellow: 'warning: ' }, warning);
  for (const error of report.errors) output.note({ red: 'error: ' }, error);
  const warnings = report.warnings.length > 0 ? `, ${counted(report.warnings.length, 'warning')}` : '';
  output.print(report.ok ? { green: `No errors${warnings}.` } : { red: `${counted(report.errors.length, 'error')}.` });
  return report.ok ? 0 : 2;
}
