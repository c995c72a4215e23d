import { createApproverKey } from 'evercrew/client';

export const chat = { post: async (text: string) => text };
export const treasurerKey = createApproverKey().publicKey;
export const controllerKey = createApproverKey().publicKey;
