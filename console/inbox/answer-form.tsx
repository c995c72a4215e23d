// Answers a request for feedback, an unknown outcome or a held error. No choice is made in advance.
import { type ReactNode, useId, useState } from 'react';
import { Form } from '../forms/form.js';
import { createInitialValue, type Schema } from '../forms/form-schema.js';
import { SchemaField, SchemaForm } from '../forms/schema-field.js';
import type { ControlsProps } from './controls-props.js';
import { listChoices } from './describe-request.js';

const TOOL_RESULT: Schema = { title: 'What the call returned', description: "The run uses this as the tool's result." };

export function AnswerForm({ request, decide }: ControlsProps): ReactNode {
  const group = useId();
  const choices = listChoices(request);
  const schema = request.kind === 'feedback' ? (request.schema as Schema | undefined) : undefined;
  const [chosen, setChosen] = useState<number>();
  const [text, setText] = useState('');
  const [data, setData] = useState(schema && createInitialValue(schema, true));
  const choice = chosen === undefined ? undefined : choices[chosen];
  const isOwnWords = choice !== undefined && choice.decision === undefined;
  const takesResult = request.kind === 'outcome_unknown' && choice?.decision === 'done';
  const submit = (): void =>
    decide({
      decision: choice?.decision ?? text,
      comment: (!isOwnWords && text.trim()) || undefined,
      data: schema || takesResult ? data : undefined,
    });
  return (
    <Form ignoresEnter onSubmit={submit}>
      <fieldset className="choices">
        <legend>Your answer</legend>
        {choices.map(({ label, consequence }, index) => (
          <label key={index}>
            <input type="radio" name={group} required checked={chosen === index} onChange={() => setChosen(index)} />
            <span>
              <strong>{label}</strong>
              {consequence && <span className="hint">{consequence}</span>}
            </span>
          </label>
        ))}
      </fieldset>
      {schema && <SchemaForm label="Details" schema={schema} value={data} onChange={setData} />}
      {takesResult && (
        <SchemaField label="Result" schema={TOOL_RESULT} isRequired={false} value={data} onChange={setData} />
      )}
      <label className="field">
        <span>
          {isOwnWords ? (
            'Your words'
          ) : (
            <>
              Comment <span className="muted">(optional)</span>
            </>
          )}
        </span>
        <textarea rows={2} required={isOwnWords} value={text} onChange={({ target }) => setText(target.value)} />
      </label>
      <div className="actions">
        <button type="submit" className="button primary">
          Send the answer
        </button>
      </div>
    </Form>
  );
}
