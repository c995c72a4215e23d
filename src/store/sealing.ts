import type { Payload, PayloadCodec } from '@temporalio/common';
import { EvercrewError } from '../plan/failure.js';

/** No JSON text starts with this. */
const SEALED = '!';

const toBase64 = (bytes: Uint8Array | null | undefined): string => Buffer.from(bytes ?? []).toString('base64');
const fromBase64 = (text: string): Uint8Array => Buffer.from(text, 'base64');

function mapValues<From, To>(record: Record<string, From>, change: (value: From) => To): Record<string, To> {
  return Object.fromEntries(Object.entries(record).map(([name, value]) => [name, change(value)]));
}

/** Passes what the store holds through the same codecs as what history holds, so that one setting protects both. */
export class Sealer {
  constructor(private readonly codecs: readonly PayloadCodec[]) {}

  async seal(value: unknown): Promise<string> {
    return this.sealText(JSON.stringify(value ?? null));
  }

  async sealText(json: string): Promise<string> {
    if (this.codecs.length === 0) return json;
    let payloads: Payload[] = [{ metadata: { encoding: Buffer.from('json/plain') }, data: Buffer.from(json) }];
    for (const codec of this.codecs) payloads = await codec.encode(payloads);
    return SEALED + JSON.stringify([mapValues(payloads[0]?.metadata ?? {}, toBase64), toBase64(payloads[0]?.data)]);
  }

  async open<Value>(body: string): Promise<Value> {
    return JSON.parse(await this.openText(body)) as Value;
  }

  async openText(body: string): Promise<string> {
    if (!body.startsWith(SEALED)) return body;
    if (this.codecs.length === 0) {
      throw new EvercrewError('store_sealed', 'The store was written through a codec. Give this process the same one.');
    }
    const [metadata, data] = JSON.parse(body.slice(SEALED.length)) as [Record<string, string>, string];
    let payloads: Payload[] = [{ metadata: mapValues(metadata, fromBase64), data: fromBase64(data) }];
    for (const codec of this.codecs.toReversed()) payloads = await codec.decode(payloads);
    return Buffer.from(payloads[0]?.data ?? []).toString();
  }
}
