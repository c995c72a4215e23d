// Encrypts the store's values with the same payload codecs as Temporal's history, so that one setting protects both.
// Without codecs, values are stored as plain JSON.

import { createHmac, randomBytes } from 'node:crypto';
import type { Payload, PayloadCodec } from '@temporalio/common';
import { EvercrewError } from '../errors.js';
import { hashKey } from '../security/hash.js';
import type { Database } from './database/database.js';

/** Marks an encrypted value. No JSON text starts with this character, so a store can hold both kinds. */
const ENCRYPTED_PREFIX = '!';

const toBase64 = (bytes: Uint8Array | null | undefined): string => Buffer.from(bytes ?? []).toString('base64');
const fromBase64 = (text: string): Uint8Array => Buffer.from(text, 'base64');

function mapValues<From, To>(record: Record<string, From>, convert: (value: From) => To): Record<string, To> {
  return Object.fromEntries(Object.entries(record).map(([name, value]) => [name, convert(value)]));
}

export class StoreCipher {
  /** The HMAC secret for row keys, or `null` if the store was created without codecs. */
  #secret: string | null = null;

  constructor(private readonly codecs: readonly PayloadCodec[]) {}

  get hasCodecs(): boolean {
    return this.codecs.length > 0;
  }

  /**
   * Loads the secret, and so fails unless the codecs can read this store. The first process to open a store decides for
   * good whether it has a secret: if row keys changed later, receipts would not be found and effects would repeat.
   */
  async initialize(database: Database, isWorker: boolean): Promise<void> {
    const readSecret = async () => (await database.read<{ body: string }>('SELECT body FROM seal'))[0]?.body;
    let body = await readSecret();
    if (body === undefined) {
      const secret = this.codecs.length > 0 ? randomBytes(32).toString('hex') : null;
      await database.write([['INSERT INTO seal VALUES (1, ?) ON CONFLICT DO NOTHING', await this.encrypt(secret)]]);
      body = (await readSecret()) as string;
    }
    this.#secret = await this.decrypt<string | null>(body);
    // Once this row is encrypted, a worker without the codecs fails at start-up instead of in the middle of a run.
    if (isWorker && this.codecs.length > 0 && !body.startsWith(ENCRYPTED_PREFIX))
      await database.write([['UPDATE seal SET body = ?', await this.encrypt(this.#secret)]]);
  }

  /** Turns a digest into a row key. A plain digest would let a reader of the database confirm a guess at the text. */
  toRowKey(digest: string): string {
    return this.#secret === null
      ? digest
      : createHmac('sha256', this.#secret).update(digest).digest('hex').slice(0, 32);
  }

  /** The value of a `tenant` column. Runs without a tenant share one. */
  toTenantKey(tenant: string | undefined): string {
    return this.toRowKey(hashKey('tenant', tenant ?? ''));
  }

  async encrypt(value: unknown): Promise<string> {
    return this.encryptText(JSON.stringify(value ?? null));
  }

  async encryptText(json: string): Promise<string> {
    if (this.codecs.length === 0) return json;
    let payloads: Payload[] = [{ metadata: { encoding: Buffer.from('json/plain') }, data: Buffer.from(json) }];
    for (const codec of this.codecs) payloads = await codec.encode(payloads);
    return (
      ENCRYPTED_PREFIX + JSON.stringify([mapValues(payloads[0]?.metadata ?? {}, toBase64), toBase64(payloads[0]?.data)])
    );
  }

  async decrypt<Value>(body: string): Promise<Value> {
    return JSON.parse(await this.decryptText(body)) as Value;
  }

  async decryptText(body: string): Promise<string> {
    if (!body.startsWith(ENCRYPTED_PREFIX)) return body;
    if (this.codecs.length === 0) {
      const message =
        'The store is encrypted, or was written through a codec. Give this process the same EVERCREW_ENCRYPTION_KEYS or dataConverter.';
      throw new EvercrewError('store_sealed', message);
    }
    const [metadata, data] = JSON.parse(body.slice(ENCRYPTED_PREFIX.length)) as [Record<string, string>, string];
    let payloads: Payload[] = [{ metadata: mapValues(metadata, fromBase64), data: fromBase64(data) }];
    try {
      for (const codec of this.codecs.toReversed()) payloads = await codec.decode(payloads);
    } catch (cause) {
      throw new EvercrewError('store_sealed', `The store cannot be read. ${(cause as Error).message}`, { cause });
    }
    return Buffer.from(payloads[0]?.data ?? []).toString();
  }
}
