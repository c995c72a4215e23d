import { randomBytes } from 'node:crypto';
import { createApproverKey } from 'evercrew/client';

export { quote as refund } from './definitions.js';
export const serverKey = createApproverKey().publicKey;
export const secret = `whsec_${randomBytes(32).toString('base64')}`;
