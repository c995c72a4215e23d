import { randomBytes } from 'node:crypto';

export const secret = `whsec_${randomBytes(32).toString('base64')}`;
