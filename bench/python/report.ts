import type { Outcome } from './outcome.js';

export interface Row {
  name: string;
  version: string;
  crewai: Outcome;
  /** Why the project failed with each interpreter that it failed with. */
  errors: string[];
  evercrew?: { seconds: number; differences: string[] };
  killed?: { seconds: number; differences: string[]; kills: number };
}

const HEADINGS = [
  'Project',
  'CrewAI',
  'Model calls',
  'Tool calls',
  'Same',
  'Under kills',
  'Kills',
  'CrewAI s',
  'Evercrew s',
  'Killed s',
  'Runs on CrewAI',
];

const isSame = (side: Row['evercrew']) => side?.differences.length === 0;
const formatVerdict = (side: Row['evercrew']) => side && (isSame(side) ? 'yes' : 'NO');
const shorten = (text: string, length: number) => text.replace(/\s+/g, ' ').slice(0, length);

export function formatReport(rows: Row[]): string {
  const cells = rows.map(({ name, version, crewai, evercrew, killed }) =>
    [
      name,
      version,
      crewai.answered.length,
      crewai.toolCalls.length,
      formatVerdict(evercrew),
      formatVerdict(killed),
      killed?.kills,
      ...[crewai, evercrew, killed].map((side) => side?.seconds.toFixed(1)),
      shorten(crewai.error ?? 'yes', 70),
    ].map((cell) => String(cell ?? '-')),
  );
  const table = [HEADINGS, ...cells];
  const widths = HEADINGS.map((_, column) => Math.max(...table.map((line) => line[column]?.length ?? 0)));
  const lines = table.map((line) =>
    line
      .map((cell, column) => cell.padEnd(widths[column] ?? 0))
      .join('  ')
      .trimEnd(),
  );
  const details = rows.flatMap(({ name, errors, evercrew, killed }) => [
    ...errors.map((error) => `${name} on CrewAI ${error}`),
    ...(evercrew?.differences ?? []).map((difference) => `${name} on Evercrew: ${difference}`),
    ...(killed?.differences ?? []).map((difference) => `${name} under kills: ${difference}`),
  ]);
  return [...lines, '', ...details.map((line) => shorten(line, 300)), '', ...summarise(rows)].join('\n');
}

function summarise(rows: Row[]): string[] {
  const running = rows.filter(({ crewai }) => !crewai.error);
  const same = running.filter(({ evercrew }) => isSame(evercrew));
  const killed = rows.flatMap((row) => row.killed ?? []);
  const lines = [
    `${running.length} of ${rows.length} projects run on CrewAI, and ${same.length} of those are the same on Evercrew.`,
  ];
  if (killed.length > 0) {
    const kills = killed.reduce((sum, side) => sum + side.kills, 0);
    lines.push(
      `${killed.filter(isSame).length} are the same with the worker killed at every model call (${kills} kills).`,
    );
  }
  const overheads = same.map(({ crewai, evercrew }) => (evercrew?.seconds ?? 0) - crewai.seconds).sort((a, b) => a - b);
  if (overheads.length > 0) {
    const middle = (overheads.length - 1) / 2;
    const median = ((overheads[Math.floor(middle)] ?? 0) + (overheads[Math.ceil(middle)] ?? 0)) / 2;
    lines.push(`The median overhead is ${median.toFixed(1)} s a run, which includes starting the embedded server.`);
  }
  return lines;
}
