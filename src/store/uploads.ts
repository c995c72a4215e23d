// Uploaded files. The content is a list of artifacts, so it is encrypted and stored once like any other large value.
// The upload has a hold on those artifacts, and each run that uses the upload has a hold on the upload.

import { hash } from 'node:crypto';
import type { FileRef, UploadDetails } from '../protocol/file-refs.js';
import { hashKey } from '../security/hash.js';
import { buildRowHold } from './artifact-rows.js';
import { Artifacts, createArtifactCache } from './artifacts.js';
import type { Database, SqlStatement } from './database/database.js';
import type { StoreCipher } from './store-cipher.js';

/** A multiple of three, so that the parts' base64 can be joined. */
const PART_BYTES = 3 * 512 * 1024;

/** It is stored, so its field names are fixed. */
export interface StoredUpload extends FileRef {
  untrusted: boolean;
  /** The digests of the artifacts that hold the content, in base64. */
  parts: string[];
}

export class Uploads {
  constructor(
    private readonly database: Database,
    private readonly cipher: StoreCipher,
  ) {}

  /** The same file with the same details gets the same id, so that starting a run with it again is idempotent. */
  async put(bytes: Uint8Array, { id, name, type, tenant, untrusted }: UploadDetails): Promise<FileRef> {
    const digest = hashKey(tenant ?? '', name, type, Number(untrusted), hash('sha256', bytes));
    const file = { id: id ?? `upload_${this.cipher.toRowKey(digest)}`, name, type, size: bytes.length };
    const key = this.#toRowKey(file.id, tenant);
    const statements: SqlStatement[] = [];
    const artifacts = this.#openArtifacts(key, statements);
    const parts: string[] = [];
    for (let start = 0; start < bytes.length; start += PART_BYTES)
      parts.push(await artifacts.put(Buffer.from(bytes.subarray(start, start + PART_BYTES)).toString('base64')));
    const sql = `INSERT INTO uploads (key, tenant, uploaded_at, body) VALUES (?, ?, ${this.database.dialect.now}, ?)
      ON CONFLICT (key) DO UPDATE SET uploaded_at = excluded.uploaded_at`;
    const body = await this.cipher.encrypt({ ...file, untrusted, parts } satisfies StoredUpload);
    await this.database.write([[sql, key, this.cipher.toTenantKey(tenant), body], ...statements], { noTimeout: true });
    return file;
  }

  /** Another tenant's upload is not found, just as one that does not exist. */
  async find(id: string, tenant: string | undefined): Promise<StoredUpload | undefined> {
    const sql = 'SELECT body FROM uploads WHERE key = ?';
    const [row] = await this.database.read<{ body: string }>(sql, this.#toRowKey(id, tenant));
    return row && this.cipher.decrypt<StoredUpload>(row.body);
  }

  async readBase64({ parts }: StoredUpload): Promise<string> {
    const artifacts = this.#openArtifacts('', []);
    let content = '';
    for (const digest of parts) content += await artifacts.get<string>(digest);
    return content;
  }

  /** Builds the statement that keeps an upload from being pruned before the run is. */
  buildHold(id: string, { key, tenant }: { key: string; tenant?: string }): SqlStatement {
    return buildRowHold(this.#toRowKey(id, tenant), key);
  }

  /** The parts get a cache of their own, because one large file would evict every run's values from the shared one. */
  #openArtifacts(holder: string, statements: SqlStatement[]): Artifacts {
    return new Artifacts(this.database, this.cipher, createArtifactCache(), {
      run: holder,
      defer: (writes) => statements.push(...writes) > 0,
      retryRead: (read) => read(),
    });
  }

  #toRowKey(id: string, tenant: string | undefined): string {
    return this.cipher.toRowKey(hashKey('upload', tenant ?? '', id));
  }
}
