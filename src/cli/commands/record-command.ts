import { EvercrewError } from '../../errors.js';
import { MAX_RECORDING_BYTES } from '../../protocol/recording.js';
import { formatCount } from '../../text.js';
import { saveFile } from '../save-files.js';
import type { Session } from '../session.js';
import { escapeHidden } from '../terminal/safe-text.js';

export default async function handleRecord(
  session: Session,
  [id]: [string],
  { out, redact }: { out: string; redact?: string[] },
): Promise<void> {
  const { output } = session;
  const { run } = await session.findRun(id);
  const recording = await run.record({
    redact: redact?.flatMap((names) => names.split(',')).map((name) => name.trim()),
  });
  // People read these files in reviews, where a hidden character must not pass unseen.
  const text = `${escapeHidden(JSON.stringify(recording, null, 2))}\n`;
  if (Buffer.byteLength(text) > MAX_RECORDING_BYTES)
    throw new EvercrewError(
      'too_large',
      `The recording of "${id}" is over the limit of ${MAX_RECORDING_BYTES / 2 ** 20} MB.`,
    );
  await saveFile(out, text);

  const { modelCalls, calls, requests, messages, warnings } = recording;
  const counts = { 'model call': modelCalls, 'tool call': calls, request: requests, message: messages };
  for (const warning of warnings) output.printWarning(warning);
  output.printNote(
    `Recorded ${Object.entries(counts)
      .map(([noun, items]) => formatCount(items.length, noun))
      .join(', ')}.`,
  );
  output.print(out);
  output.printJson({ id, file: out, warnings });
}
