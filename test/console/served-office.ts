import { createApproverKey } from 'evercrew/client';
import { serve } from '../http/served.js';
import { office } from './office.js';

export const PEOPLE = {
  operator: { name: 'operator', roles: ['admin', 'finance'] },
  treasurer: { name: 'treasurer', tenant: 'acme', roles: ['decide', 'finance'] },
  controller: { name: 'controller', tenant: 'acme', roles: ['decide', 'finance'] },
  intern: { name: 'intern', tenant: 'acme', roles: ['decide'] },
  auditor: { name: 'auditor', tenant: 'acme', roles: ['read'] },
  guest: { name: 'guest', roles: [] },
};

/** Serves the office with a key that signs for its callers. */
export function serveOffice(options = {}) {
  const { publicKey, privateKey } = createApproverKey();
  const approvers = [{ name: 'web', publicKey, roles: ['finance'], signsForCallers: true }];
  return serve({ ...office, approvers, ...options }, { signingKey: privateKey });
}
