import { readRecordingFile } from '../../testing/rehearsal/read-recording.js';
import {
  type RehearsalReport,
  type RehearseOptions,
  rehearse,
  requireKnownName,
} from '../../testing/rehearsal/rehearse.js';
import { formatCount } from '../../text.js';
import { listRecordingFiles } from '../arguments/recording-files.js';
import type { Session } from '../session.js';
import { formatRehearsal } from '../views/rehearsal-view.js';

type Options = Pick<RehearseOptions, 'offline' | 'onNewEffect' | 'allowReads'> & { model?: string };

export default async function handleRehearse(session: Session, [paths]: [string[]], options: Options): Promise<number> {
  const { output, interruption, location } = session;
  const { offline, model, onNewEffect, allowReads } = options;
  // The collector would get a second trace under the id of the recorded run.
  process.env.OTEL_SDK_DISABLED = 'true';
  const project = await session.getProject();
  const files = await listRecordingFiles(paths);
  // A bad file fails the command before any model is paid. The files are not kept, as there may be many.
  for (const file of files) requireKnownName(project, await readRecordingFile(file));

  output.printNote({
    dim: 'Plain steps and hooks run. Tools with an effect, and steps that are declared once, do not.',
  });
  const interrupted = new AbortController();
  void interruption.exitCode.then(() => interrupted.abort());
  const settings = { offline, model, onNewEffect, allowReads, folder: location.folder, signal: interrupted.signal };
  const reports: (RehearsalReport & { file: string })[] = [];
  try {
    for (const file of files) {
      const report = { file, ...(await rehearse(project, file, settings)) };
      reports.push(report);
      for (const line of formatRehearsal(report)) output.print(...line);
    }
  } catch (error) {
    if (interrupted.signal.aborted) return interruption.exitCode;
    throw error;
  }
  const differing = reports.filter(({ isSame }) => !isSame).length;
  if (files.length > 1)
    output.print(
      `${formatCount(files.length, 'recording')}: ${files.length - differing} the same, ${differing} different.`,
    );
  output.printJson({ isSame: differing === 0, rehearsals: reports });
  return differing === 0 ? 0 : 1;
}
