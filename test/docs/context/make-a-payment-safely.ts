import { createApproverKey } from 'evercrew/client';

export const approvers = [{ name: 'treasurer', publicKey: createApproverKey().publicKey, roles: ['finance'] }];
