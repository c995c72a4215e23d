// Approves a tool call as it is or with changes, or rejects it.
import { Check, Pencil, X } from 'lucide-react';
import { type ReactNode, useState } from 'react';
import { getOwn, type JsonObject, toCanonicalJson } from '../../src/json/json.js';
import { formatNames } from '../components/format.js';
import { ExactText } from '../components/text.js';
import { Value } from '../components/value.js';
import { Form } from '../forms/form.js';
import { type Schema, withoutDefault } from '../forms/form-schema.js';
import { SchemaForm } from '../forms/schema-field.js';
import { ApproveButton } from './approve-button.js';
import type { ControlsProps } from './controls-props.js';

type FormProps = ControlsProps & { cancel: ReactNode };

export function ApprovalControls({ request, decide }: ControlsProps): ReactNode {
  const [mode, setMode] = useState<'edit' | 'reject'>();
  const { editable, signatures } = request;
  const edits = signatures?.edits ?? [];
  const cancel = (
    <button type="button" className="button quiet" onClick={() => setMode(undefined)}>
      Cancel
    </button>
  );
  if (mode === 'edit') return <EditForm request={request} decide={decide} cancel={cancel} />;
  if (mode === 'reject') return <RejectForm request={request} decide={decide} cancel={cancel} />;
  // The edits stand below the buttons. One that arrives while the page is open must not take the place of "Approve".
  return (
    <div className="stack">
      <div className="actions">
        <ApproveButton
          label={edits.length > 0 ? 'Approve unchanged' : 'Approve'}
          isPrimary={edits.length === 0}
          onApprove={() => decide({ decision: 'approve' })}
        />
        {editable && (
          <button type="button" className="button" onClick={() => setMode('edit')}>
            <Pencil /> Edit
          </button>
        )}
        <button type="button" className="button danger" onClick={() => setMode('reject')}>
          <X /> Reject
        </button>
      </div>
      {/* An edit that changes or moves gets a new button. */}
      {edits.map(({ by, args }, index) => (
        <div key={toCanonicalJson([index, args])} className="signed-edit stack">
          <p>
            <ExactText text={formatNames(by)} /> approved with these changes. Signatures count together only if they are
            for the same values.
          </p>
          <Changes proposed={request.args as JsonObject} changes={args} />
          <div className="actions">
            <ApproveButton
              label="Approve with the same changes"
              isPrimary
              onApprove={() => decide({ decision: 'approve', args })}
            />
          </div>
        </div>
      ))}
    </div>
  );
}

function EditForm({ request: { args, editable = [], schema }, decide, cancel }: FormProps): ReactNode {
  const proposed = args as JsonObject;
  const [edited, setEdited] = useState(proposed);
  const { properties } = (schema ?? {}) as Schema;
  // An edit can change an argument but not remove it, so one that has a value is required, whatever its default.
  const editableSchema: Schema = {
    type: 'object',
    properties: Object.fromEntries(editable.map((name) => [name, withoutDefault(getOwn(properties, name))])),
    required: editable.filter((name) => getOwn(proposed, name) !== undefined),
  };
  const changes = Object.fromEntries(
    Object.entries(edited).filter(
      ([name, value]) => toCanonicalJson(value) !== toCanonicalJson(getOwn(proposed, name)),
    ),
  );
  const hasChanges = Object.keys(changes).length > 0;
  return (
    <Form ignoresEnter takesFocus onSubmit={() => decide({ decision: 'approve', args: changes })}>
      <SchemaForm
        label="Arguments"
        schema={editableSchema}
        value={edited}
        onChange={(value) => setEdited(value as JsonObject)}
      />
      {hasChanges ? (
        <Changes proposed={proposed} changes={changes} />
      ) : (
        <p className="muted">Your changes will be listed here.</p>
      )}
      <div className="actions">
        <button type="submit" className="button primary" disabled={!hasChanges}>
          <Check /> Approve with changes
        </button>
        {cancel}
      </div>
    </Form>
  );
}

function RejectForm({ decide, cancel }: FormProps): ReactNode {
  const [comment, setComment] = useState('');
  return (
    <Form takesFocus onSubmit={() => decide({ decision: 'reject', comment: comment.trim() || undefined })}>
      <label className="field">
        <span>Why do you reject it?</span>
        <textarea rows={3} value={comment} onChange={({ target }) => setComment(target.value)} />
      </label>
      <p className="hint">
        The call is not made. The agent or the step that asked gets your comment, and may try something else.
      </p>
      <div className="actions">
        <button type="submit" className="button primary danger">
          <X /> Reject the call
        </button>
        {cancel}
      </div>
    </Form>
  );
}

export function Changes({ proposed, changes }: { proposed: JsonObject; changes: JsonObject }): ReactNode {
  return (
    <table className="changes" aria-label="Changes">
      <thead>
        <tr>
          <th>Argument</th>
          <th>Proposed</th>
          <th>Changed to</th>
        </tr>
      </thead>
      <tbody>
        {Object.entries(changes).map(([name, value]) => (
          <tr key={name}>
            <th scope="row">
              <ExactText text={name} />
            </th>
            <td className="before">
              <Value value={getOwn(proposed, name)} isWhole />
            </td>
            <td className="after">
              <Value value={value} isWhole />
            </td>
          </tr>
        ))}
      </tbody>
    </table>
  );
}
