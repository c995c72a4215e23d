import { approvalOf, planTool, type Tool } from '../../define/tool.js';
import { fail } from '../../plan/failure.js';
import { canonical, clip } from '../../plan/json.js';
import type { ToolPlan } from '../../plan/policy.js';
import type { Receipt } from '../../plan/reads.js';
import type { RequestSpec } from '../../plan/requests.js';
import { digestOf } from '../../store/digest.js';
import type { RecordKinds } from '../../store/records.js';
import { type Bench, Deferred } from '../bench.js';
import { withTimeout } from '../user-code.js';
import { display } from '../waits.js';
import type { Arguments } from './arguments.js';

/** An approval that came in time is good for at least this long, so that an outage does not void it. */
const SHORTEST_USE_MS = 3_600_000;

/** How a request was settled, from the store: the workflow's word for it is never taken. If it is not, it is asked. */
export async function requireSettlement(
  { store, call }: Bench,
  key: string,
  describe: () => Promise<Omit<RequestSpec, 'key' | 'source'>>,
): Promise<RecordKinds['settlement']> {
  const settlement = await store.records.get('settlement', key);
  if (settlement) return settlement;
  throw new Deferred({ ask: { key, source: call.source, ...(await describe()) } });
}

export interface Intent {
  tool: Tool;
  frozen: ToolPlan;
  args: Arguments;
  callKey: string;
  resource?: string;
  taint: string[];
  /** An earlier start was lost, so the approval has been used and its age no longer matters. */
  begun: boolean;
}

/** Returns only if the call may be made, with the approval that covers it if it needed one. */
export async function authorise(bench: Bench, intent: Intent): Promise<Receipt['approval']> {
  const { tool, frozen, args, callKey, resource, taint } = intent;
  const deployed = planTool(tool);
  const digest = digestOf(canonical({ tool: tool.name, resource, args: args.normal, tenant: bench.call.run.tenant }));
  const key = `${callKey}/approval/${digest}@${bench.call.epoch}`;
  const byTaint = taint.length > 0 && (frozen.guardsTaint || deployed.guardsTaint);
  // Once asked, the answer binds, even if a redeploy or a fickle `when` would no longer ask.
  if (!byTaint && !(await policyAsks(bench, intent)) && !(await bench.store.records.get('wait', key))) return undefined;

  const limits = [frozen.approval?.expiresInMs, deployed.approval?.expiresInMs].filter((limit) => limit !== undefined);
  const expiresInMs = limits.length > 0 ? Math.min(...limits) : undefined;
  const settlement = await requireSettlement(bench, key, async () => {
    const shown = await display(bench.store, `Approve this call of ${tool.name}? ${tool.description}`, args.normal);
    const sources = taint.length > 0 ? taint : undefined;
    return {
      kind: 'approval',
      digest,
      options: ['approve', 'reject'],
      tool: tool.name,
      resource,
      taint: sources,
      expiresInMs,
      ...shown,
    };
  });

  if (settlement.expired) fail('expired', `Nobody approved the call of ${tool.name} in time, so it was not made.`);
  if (settlement.decision !== 'approve') {
    const comment = settlement.comment ? ` Their comment: ${clip(settlement.comment, 1500)}` : '';
    fail('rejected', `A person rejected the call of ${tool.name}, so it was not made.${comment}`);
  }
  if (
    !intent.begun &&
    expiresInMs !== undefined &&
    Date.now() > settlement.at + Math.max(expiresInMs, SHORTEST_USE_MS)
  ) {
    fail('expired', `The call of ${tool.name} was approved too long ago to be made now.`);
  }
  return { request: settlement.request, verified: settlement.by.length > 0, by: settlement.by };
}

/** The stricter of what the run froze and what is deployed. */
async function policyAsks(bench: Bench, { tool, frozen, args }: Intent): Promise<boolean> {
  const approval = approvalOf(tool);
  if (frozen.approval?.asks === 'always') return true;
  if (!approval?.when) return approval !== undefined || frozen.approval !== undefined;
  const limit = { timeoutMs: frozen.timeoutMs, what: `The approval.when of ${tool.name}` };
  const run = await bench.facts();
  const asks: unknown = await withTimeout(bench.signals.interrupted, limit, async () =>
    approval.when?.(await args.parsed(), { run }),
  );
  // Only a plain no spares the approval; a function that forgets to return does not.
  return asks !== false;
}
