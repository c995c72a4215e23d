import { createApproverKey } from 'evercrew/client';

export const serverKey = createApproverKey().publicKey;
