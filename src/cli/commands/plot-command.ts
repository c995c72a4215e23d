import { extname } from 'node:path';
import { type PlotOptions, plotEntry } from '../../plot/plot-entry.js';
import type { RunEvent } from '../../protocol/run-events.js';
import { createUsageError } from '../arguments/usage-error.js';
import { chooseEntry } from '../project/choose-entry.js';
import { saveFile } from '../save-files.js';
import type { Session } from '../session.js';

type Format = PlotOptions['format'];

const FORMAT_BY_EXTENSION: Record<string, Format> = {
  '.svg': 'svg',
  '.html': 'html',
  '.htm': 'html',
  '.mmd': 'mermaid',
  '.mermaid': 'mermaid',
};

export default async function handlePlot(
  session: Session,
  [name]: [string?],
  options: { format?: Format; out?: string; run?: string },
): Promise<void> {
  const { out, run } = options;
  const format = options.format ?? (out === undefined ? 'mermaid' : FORMAT_BY_EXTENSION[extname(out).toLowerCase()]);
  if (!format)
    throw createUsageError(`Cannot tell a format from "${out}". End it in .html, .svg or .mmd, or give --format.`);
  const project = await session.getProject();
  const events = run === undefined ? undefined : await readRunEvents(session, run);
  const entry = chooseEntry(project, name ?? events?.find((event) => event.type === 'run.started')?.payload.name);

  const text = plotEntry(entry, { format, events });
  if (out !== undefined) await saveFile(out, text);
  session.output.print(out ?? text.trimEnd());
  session.output.printJson({ name: entry.plan.name, format, ...(out === undefined ? { text } : { file: out }) });
}

async function readRunEvents(session: Session, id: string): Promise<RunEvent[]> {
  const events = [];
  for await (const event of (await session.findRun(id)).run.events({ follow: false })) events.push(event);
  return events;
}
