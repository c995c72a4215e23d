// Cancels, undoes or forks a run, each after showing what that would do.
import { Ban, GitFork, Undo2 } from 'lucide-react';
import { type ReactNode, useState } from 'react';
import { formatRunPath } from '../../src/protocol/console-links.js';
import type { Receipt } from '../../src/protocol/receipt.js';
import type { ForkPreview } from '../../src/protocol/store-reads.js';
import { formatCount } from '../../src/text.js';
import { createId, fetchJson, route } from '../api/fetch-api.js';
import { useApi, useHasRole } from '../api/queries.js';
import { Alert } from '../components/alert.js';
import { Confirmation, DialogButton } from '../components/confirm-dialog.js';
import { Loading, QueryView } from '../components/query-view.js';
import { navigate } from '../shell/location.js';
import { ReceiptList } from './receipts.js';
import { listLineage, type TreeNode } from './tree-node.js';

interface ActionProps {
  runId: string;
  root: TreeNode;
  node: TreeNode;
}

/** A preview must not come from the cache, since it is what the person confirms. */
const FRESH = { gcTime: 0 };

export function RunActions({ hasEnded, ...props }: ActionProps & { hasEnded: boolean }): ReactNode {
  const hasRole = useHasRole();
  return (
    <>
      {hasRole('admin') && (
        <DialogButton icon={GitFork} label="Fork">
          {() => <ForkDialog {...props} hasEnded={hasEnded} />}
        </DialogButton>
      )}
      {hasEnded && hasRole('admin') && (
        <DialogButton icon={Undo2} label="Undo">
          {() => <UndoDialog {...props} />}
        </DialogButton>
      )}
      {!hasEnded && hasRole('start') && (
        <DialogButton icon={Ban} label="Cancel">
          {(close) => <CancelDialog {...props} close={close} />}
        </DialogButton>
      )}
    </>
  );
}

function useStandingEffects(runId: string): { isKnown: boolean; view: ReactNode } {
  const query = useApi<Receipt[]>(route`/runs/${runId}/receipts`, FRESH);
  const showEffects = (receipts: Receipt[]): ReactNode => {
    const effects = receipts.filter(({ state, undoes }) => state === 'done' && !undoes).reverse();
    return effects.length > 0 ? (
      <ReceiptList receipts={effects} />
    ) : (
      <Alert tone="neutral">No effect of this run stands.</Alert>
    );
  };
  return { isKnown: query.isSuccess, view: <QueryView query={query}>{showEffects}</QueryView> };
}

function CancelDialog({ runId, close }: ActionProps & { close: () => void }): ReactNode {
  const [undo, setUndo] = useState(false);
  const effects = useStandingEffects(runId);
  const cancel = (): Promise<void> => fetchJson(route`/runs/${runId}/cancel`, { json: { undo } }).then(close);
  return (
    <Confirmation
      title="Cancel this run?"
      description="Its open requests are withdrawn and no new work begins, except for a clean-up or an undo that the flow declares. These effects have happened so far:"
      label={undo ? 'Cancel and undo' : 'Cancel the run'}
      action={cancel}
    >
      {effects.view}
      {useHasRole()('admin') && (
        <label className="check">
          <input type="checkbox" checked={undo} onChange={({ target }) => setUndo(target.checked)} /> Also undo its
          effects
        </label>
      )}
    </Confirmation>
  );
}

const showRun = ({ id }: { id: string }): void => navigate(formatRunPath(id));

function UndoDialog({ runId }: ActionProps): ReactNode {
  const effects = useStandingEffects(runId);
  const undo = (): Promise<void> =>
    fetchJson<{ id: string }>(route`/runs/${runId}/undo`, { method: 'POST' }).then(showRun);
  return (
    <Confirmation
      title="Undo this run?"
      description="A new run reverses these effects, newest first. One whose tool has no undo stays, and the result names it."
      label="Undo the effects"
      action={effects.isKnown ? undo : undefined}
    >
      {effects.view}
    </Confirmation>
  );
}

function ForkDialog({ runId, root, node, hasEnded }: ActionProps & { hasEnded: boolean }): ReactNode {
  const steps = [
    ...new Set(root.children.flatMap(({ kind, name }) => (kind === 'step' || kind === 'task' ? name : []))),
  ];
  const selectedStep = steps.find((name) => name === listLineage(node).at(-2)?.name);
  const mayResume = root.status === 'failed' || root.status === 'stopped';
  const [from, setFrom] = useState(selectedStep ?? (mayResume ? '' : (steps.at(-1) ?? '')));
  // A second click after a lost answer must find the same fork.
  const [key] = useState(createId);
  const path = route`/runs/${runId}/fork`;
  const preview = useApi<ForkPreview>(path, { ...FRESH, query: { from } });
  const fork = (): Promise<void> =>
    fetchJson<{ id: string }>(path, {
      json: { from: from || undefined, stream: true },
      headers: { 'idempotency-key': `${key}-${steps.indexOf(from)}` },
    }).then(showRun);
  return (
    <Confirmation
      title="Fork this run"
      description={`A new run goes on from a step, on the code that is deployed now. What came before that step is not paid for or done again.${hasEnded ? '' : ' This run goes on too.'}`}
      label="Start the fork"
      action={preview.isSuccess ? fork : undefined}
    >
      <label className="field">
        <span>Start from</span>
        <select value={from} onChange={({ target }) => setFrom(target.value)}>
          {(mayResume || steps.length === 0) && <option value="">Where the run stopped</option>}
          {steps.map((name) => (
            <option key={name}>{name}</option>
          ))}
        </select>
      </label>
      {preview.isPending && <Loading />}
      {preview.error && <Alert tone="danger">{preview.error.message}</Alert>}
      {preview.isSuccess && <RepeatedEffects repeats={preview.data.repeats} />}
    </Confirmation>
  );
}

function RepeatedEffects({ repeats }: Pick<ForkPreview, 'repeats'>): ReactNode {
  if (repeats.length === 0)
    return <Alert tone="success">The fork repeats no effect that this run has had so far.</Alert>;
  return (
    <>
      <Alert tone="warning">{formatCount(repeats.length, 'effect')} of this run may happen anew:</Alert>
      <ReceiptList receipts={repeats} />
    </>
  );
}
