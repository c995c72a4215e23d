import { mkdtempSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { flow, project } from 'evercrew';
import { rehearse } from 'evercrew/testing';
import { describe, expect, inject, it } from 'vitest';
import { readRecordingFile } from '../../dist/testing/rehearsal/read-recording.js';
import { createRecording } from './sample-recording.js';

const definitions = project({ flows: [flow({ name: 'job' }).start('work', { run: () => {} })] });

function save(content: string | Buffer) {
  const path = join(mkdtempSync(join(inject('scratchFolder'), 'recording-')), 'run.json');
  writeFileSync(path, content);
  return path;
}

describe('the file of a recording', () => {
  const recording = createRecording({ output: 'Zoë' });
  const json = JSON.stringify(recording, null, 2);

  it.each([
    ['a byte order mark and Windows line ends', `\uFEFF${json.replaceAll('\n', '\r\n')}`],
    ['UTF-16', Buffer.from(`\uFEFF${json}`, 'utf16le')],
  ])('reads the same with %s', async (_name, content) => {
    expect(await readRecordingFile(save(content))).toEqual(recording);
  });

  it.each([
    [json.slice(0, -9), 'is not JSON'],
    ['{"name":"a package"}', 'is not a recording'],
    [JSON.stringify({ ...recording, recording: 2 }), 'version 2. Update Evercrew'],
    [JSON.stringify({ ...recording, calls: [{ tool: 'pay' }] }), 'is damaged: calls'],
    [JSON.stringify({ ...recording, name: 'gone' }), 'which the project lacks. It has "job"'],
  ])('is refused before anything starts: %#', async (content, message) => {
    await expect(rehearse(definitions, save(content))).rejects.toThrow(message);
  });

  it('refuses an option that does not exist', async () => {
    await expect(rehearse(definitions, recording, { ofline: true })).rejects.toThrow('ofline');
  });
});
