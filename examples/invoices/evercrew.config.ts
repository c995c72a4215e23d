// Invoice approval for two tenants. An agent reads an uploaded PDF, a bookkeeper checks the result, and two people
// approve the payment with a lower amount. The ledger then refuses the entry, so the payment is undone.
//
//   cd examples/invoices
//   npx evercrew run invoice --tenant acme --file pdf=invoice.pdf --id inv-1
//
// That follows the run. When it asks for feedback, go on in a second terminal, in the same folder:
//
//   npx evercrew answer inv-1 correct --data '{"account":"6999"}' --key keys/bookkeeper.key
//   npx evercrew inbox --role finance
//   npx evercrew approve inv-1 --set amount=12000 --key keys/treasurer.key
//   npx evercrew approve inv-1 --set amount=12000 --key keys/controller.key
//   npx evercrew receipts inv-1
//
// books/acme.jsonl now holds the payment and its refund. The undo has freed the invoice, so it can be paid again: repeat
// the commands with the id inv-2 and the account 6100, which the ledger accepts. "npx evercrew undo inv-2" reverses that.
//
// To do the same in a browser, give each person an API key, and sign in to the console with it:
//
//   npx evercrew keys api --name bookkeeper --tenant acme --role start --role read --role decide --role accounts
//   npx evercrew keys api --name treasurer --tenant acme --role decide --role finance
//   npx evercrew keys api --name controller --tenant acme --role decide --role finance
//   npx evercrew serve --api-keys --key keys/console.key
import { project } from 'evercrew';
import { createDemoApprover } from './approvers.js';
import { type Books, openBooks } from './books.js';
import { invoice } from './flow.js';

// This gives `context` its type in every step and tool.
declare module 'evercrew' {
  interface Register {
    context: Books;
  }
}

export default project({
  flows: [invoice],
  approvers: [
    createDemoApprover('bookkeeper', { roles: ['accounts'] }),
    createDemoApprover('treasurer', { roles: ['finance'] }),
    // Globex has no second person in finance, so its large payments wait for the escalation to the director.
    createDemoApprover('controller', { roles: ['finance'], tenants: ['acme'] }),
    createDemoApprover('director', { roles: ['board'] }),
    // The console's server signs for whoever has logged in with one of these roles. The board must use its own key.
    createDemoApprover('console', { roles: ['accounts', 'finance'], signsForCallers: true }),
  ],
  // A real project sends mail or a chat message here.
  onRequest: ({ runId, tenant = 'no tenant', request, reason = 'new', url = '' }) =>
    console.error(`Notice for ${tenant}: run ${runId} waits for a decision (${request.kind}, ${reason}). ${url}`),
  context: ({ tenant }) => openBooks(tenant),
  tenantLimits: (tenant) => ({
    concurrentRuns: tenant === 'acme' ? 50 : 5,
    maxRpm: 60,
    cost: { limit: 20, per: 'month' },
  }),
  // A cost limit needs a price, so the offline model has a made-up one.
  prices: { 'scripted/invoices': { input: 1, output: 5 } },
  // A failure that no label takes, such as a PDF that cannot be read, waits for a person to retry or fail it.
  onUnhandledError: 'hold',
});
