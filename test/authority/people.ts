import { createApproverKey } from 'evercrew/client';

/** An approver for `project({ approvers })`, and the options with which they sign a decision. */
export function createPerson(name: string, roles: string[] = [], tenants?: string[]) {
  const { publicKey, privateKey: approverKey } = createApproverKey();
  return { entry: { name, publicKey, roles, tenants }, signs: { approverKey } };
}
