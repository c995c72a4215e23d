// Loads `inputFiles`: uploads, data URLs, files in the project's folder, and links. A link is passed to the provider as
// it is, and is downloaded only for a model that cannot follow links. A transcript holds an upload as an `upload:` link,
// so that its content is stored once.

import { readFile, stat } from 'node:fs/promises';
import { basename, posix } from 'node:path';
import { addTimeout } from '../../io/abort.js';
import { resolveInside } from '../../io/files/confine-path.js';
import { decodeText } from '../../io/files/decode-text.js';
import { guessMediaType, guessTextType } from '../../io/files/media-type.js';
import type { Attachment, Message } from '../../models/model-types.js';
import { isHttpUrl, isTextType } from '../../models/prepare-attachments.js';
import { FailureError, throwFailure } from '../../protocol/failure.js';
import type { FileRef } from '../../protocol/file-refs.js';
import { truncate } from '../../text.js';
import type { AddressRules } from '../../tools/address-rules.js';
import { readAttachment } from '../files/read-file.js';
import type { OperationContext } from '../operation-context.js';

type LinkedFile = Extract<Attachment, { url: string }>;

const MAX_FILE_BYTES = 20 * 1024 * 1024;
const DOWNLOAD_TIMEOUT_MS = 60_000;
const DATA_URL = /^data:([\w.+-]+\/[\w.+-]+)(?:;charset=utf-8)?;base64,([\w+/=\s-]*)$/i;
const UPLOAD_LINK = /^upload:(\w+)\/(\d+)$/;
const BINARY_MEDIA_TYPE = /^(image|audio|video)\/|^application\/pdf$/;
/** A link whose name gives no media type is assumed to be an image. */
const UNKNOWN_MEDIA_TYPE = 'image/*';

const describeFile = (name: string): string => JSON.stringify(truncate(name, 200));

export function toUploadLink({ id, name, type, size }: FileRef): Attachment {
  return { mediaType: type, name, url: `upload:${id}/${size}` };
}

/** Replaces the links to uploads with their content. */
export async function loadUploads(
  context: OperationContext,
  messages: Message[],
  signal: AbortSignal,
): Promise<Message[]> {
  const load = async (file: Attachment): Promise<Attachment> => {
    const [, id, size] = ('url' in file && UPLOAD_LINK.exec(file.url)) || [];
    if (id === undefined) return file;
    return readAttachment(context, { id, name: file.name ?? '', type: file.mediaType, size: Number(size) }, signal);
  };
  const loadFiles = async (message: Message): Promise<Message> =>
    message.role === 'user' && message.files
      ? { ...message, files: await Promise.all(message.files.map(load)) }
      : message;
  return Promise.all(messages.map(loadFiles));
}

export async function loadAttachment(folder: string, source: string): Promise<Attachment> {
  const [, mediaType, data] = DATA_URL.exec(source) ?? [];
  if (mediaType && data) return { mediaType, data };
  if (!isHttpUrl(source)) return readLocalFile(folder, source);
  return { mediaType: guessMediaType(new URL(source).pathname) ?? UNKNOWN_MEDIA_TYPE, url: source };
}

async function readLocalFile(folder: string, source: string): Promise<Attachment> {
  const subject = `The input file ${describeFile(source)}`;
  // The path may come from a run's input, and the project's folder also holds .env and the store.
  const path = await resolveInside(folder, source, { hidden: false });
  if (!path) throwFailure('bad_file', `${subject} is outside the project's folder, or hidden.`);
  const stats = await stat(path).catch(() => undefined);
  if (!stats?.isFile()) throwFailure('bad_file', `There is no input file ${describeFile(source)} on the worker.`);
  if (stats.size > MAX_FILE_BYTES) throwFailure('bad_file', `${subject} is over the limit of 20 MB.`);

  const bytes = await readFile(path);
  const mediaType = guessMediaType(path);
  const content = mediaType ? bytes : Buffer.from(decodeText(bytes, subject));
  return { mediaType: mediaType ?? 'text/plain', name: basename(path), data: content.toString('base64') };
}

/** Downloads a linked file once in a run, so that every turn shows the model the same content. */
export async function downloadOnce(
  { store, call }: OperationContext,
  file: LinkedFile,
  signal: AbortSignal,
): Promise<Attachment> {
  const name = `${call.run.key}|${file.url}`;
  const saved = await store.records.get('download', name);
  // A record is written at once. An artifact would wait for the model call's receipt, which a failed call never gets.
  return saved ?? store.records.putOnce('download', name, call.run.key, await downloadAttachment(file, signal));
}

/** The URL may come from a run's input, so the default `rules` allow only public addresses. */
export async function downloadAttachment(
  file: LinkedFile,
  signal: AbortSignal,
  rules: AddressRules = {},
): Promise<Attachment> {
  const url = new URL(file.url);
  // Messages leave out the query string, which may hold a signature.
  const subject = `The input file ${describeFile(url.origin + url.pathname)}`;
  const [{ download }, { decodePage }] = await Promise.all([
    import('../../tools/download.js'),
    import('../../tools/decode-page.js'),
  ]);
  const hasTextExtension = guessTextType(url.pathname) !== undefined;
  const isTypeUnknown = file.mediaType === UNKNOWN_MEDIA_TYPE && !hasTextExtension;
  try {
    const downloadSignal = addTimeout(signal, DOWNLOAD_TIMEOUT_MS);
    const { bytes, truncated, contentType } = await download(url, rules, MAX_FILE_BYTES, downloadSignal);
    if (truncated) throwFailure('bad_file', `${subject} is over the limit of 20 MB.`);
    const name = posix.basename(url.pathname) || undefined;
    const declaredType = contentType.replace(/;.*/, '').trim().toLowerCase();
    if (BINARY_MEDIA_TYPE.test(declaredType)) return { mediaType: declaredType, name, data: bytes.toString('base64') };
    if (hasTextExtension || (isTypeUnknown && isTextType(declaredType))) {
      return { mediaType: 'text/plain', name, data: Buffer.from(decodePage(bytes, contentType)).toString('base64') };
    }
    // HTML in place of a PDF or an image is a sign-in form or a viewer.
    if (declaredType === 'text/html') throwFailure('bad_file', `${subject} is a web page, not ${file.mediaType}.`);
    return isTypeUnknown ? file : { mediaType: file.mediaType, name, data: bytes.toString('base64') };
  } catch (error) {
    signal.throwIfAborted();
    if (error instanceof FailureError) throw error;
    // The link may be an image that the provider can reach although this worker cannot.
    if (isTypeUnknown) return file;
    const reason = (error as Error).message.replace(/\?\S+/g, '');
    return throwFailure(
      'bad_file',
      `${subject} could not be downloaded for a model that does not follow the link. ${reason}`,
    );
  }
}
