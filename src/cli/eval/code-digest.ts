// Tells whether the project is still the one with which an unfinished eval began.
import { readFile } from 'node:fs/promises';
import { setImmediate } from 'node:timers/promises';
import type { Project } from '../../define/project.js';
import { isZodSchema } from '../../define/schema/zod-internals.js';
import { isRecord } from '../../json/json.js';
import type { Llm } from '../../models/model-types.js';
import { formatModelName } from '../../models/resolve-model.js';
import { hashKey } from '../../security/hash.js';
import { trackFiles } from '../dev/track-files.js';
import { readOwnManifest } from '../own-package.js';

export class CodeDigest {
  readonly #read = new Set<string>();
  readonly #written = new Set<string>();

  constructor() {
    trackFiles((message) => {
      if (message.type === 'read') this.#read.add(message.path);
      if (message.type === 'wrote') this.#written.add(message.path);
    });
  }

  /** Loads something, and returns a digest of the files that it has read and that nothing had read before. */
  async observe<Loaded>(load: () => Promise<Loaded>): Promise<{ loaded: Loaded; digest: string }> {
    this.#read.clear();
    const loaded = await load();
    // Native imports are reported from another thread.
    await setImmediate();
    const paths = [...this.#read].filter((path) => !this.#written.has(path)).sort();
    const contents = await Promise.all(paths.map((path) => readFile(path, 'base64').catch(() => '')));
    return { loaded, digest: hashKey(...contents.filter(Boolean)) };
  }
}

/** Covers what no file shows, such as a prompt or a model that a variable of the environment chooses. */
export function digestDefinitions({ catalogue, prompts }: Project): string {
  const seen = new WeakSet<object>();
  const json = JSON.stringify([[...catalogue.values()], prompts], (_key, value: unknown) => {
    if (typeof value === 'bigint') return String(value);
    if (typeof value !== 'object' || value === null) return value;
    if (seen.has(value) || isZodSchema(value)) return undefined;
    seen.add(value);
    if (isRecord(value) && 'doGenerate' in value) return formatModelName(value as unknown as Llm);
    return Array.isArray(value) || Object.getPrototypeOf(value) === Object.prototype ? value : undefined;
  });
  return hashKey(json, process.env.MODEL ?? '', readOwnManifest().version);
}
