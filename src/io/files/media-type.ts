// Tells a file's media type from its extension, for the kinds of file that models can read.

import { extname } from 'node:path';
import { getOwn } from '../../json/json.js';

const BINARY_TYPES: Record<string, string> = {
  '.png': 'image/png',
  '.jpg': 'image/jpeg',
  '.jpeg': 'image/jpeg',
  '.gif': 'image/gif',
  '.webp': 'image/webp',
  '.pdf': 'application/pdf',
  '.mp3': 'audio/mpeg',
  '.wav': 'audio/wav',
};

const TEXT_TYPES: Record<string, string> = {
  '.txt': 'text/plain',
  '.log': 'text/plain',
  '.md': 'text/markdown',
  '.csv': 'text/csv',
  '.tsv': 'text/tab-separated-values',
  '.htm': 'text/html',
  '.html': 'text/html',
  '.json': 'application/json',
  '.jsonl': 'application/x-ndjson',
  '.xml': 'application/xml',
  '.yml': 'application/yaml',
  '.yaml': 'application/yaml',
};

/** Returns the media type of an image, a PDF or audio. */
export const guessMediaType = (path: string): string | undefined => getOwn(BINARY_TYPES, extname(path).toLowerCase());

export const guessTextType = (path: string): string | undefined => getOwn(TEXT_TYPES, extname(path).toLowerCase());

export const guessUploadType = (name: string): string =>
  guessMediaType(name) ?? guessTextType(name) ?? 'application/octet-stream';
