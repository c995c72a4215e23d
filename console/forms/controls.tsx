// The controls for single values. Each reports `undefined` when it is empty, and blocks its form while it is invalid.
import { useMutation } from '@tanstack/react-query';
import { type ChangeEvent, type ReactNode, useState } from 'react';
import { flushSync } from 'react-dom';
import { isRecord, type Json } from '../../src/json/json.js';
import type { FileRef } from '../../src/protocol/file-refs.js';
import { formatCount } from '../../src/text.js';
import { fetchJson } from '../api/fetch-api.js';
import { listChoices, parseJson, parseNumber, type Schema } from './form-schema.js';

export interface ControlProps {
  schema: Schema;
  value: Json | undefined;
  onChange: (value: Json | undefined) => void;
  /** The attributes that tie the control to its label, its hint and its form. */
  attributes: { id: string; required: boolean; 'aria-describedby': string | undefined };
}

const INPUT_TYPES: Record<string, string> = { email: 'email', uri: 'url', date: 'date' };

export function TextControl({ schema, value, onChange, attributes }: ControlProps): ReactNode {
  const { format = '', minLength, maxLength, pattern } = schema;
  const text = typeof value === 'string' ? value : '';
  const props = {
    ...attributes,
    // An empty text that is a value must not keep the form from being sent.
    required: attributes.required && value !== '',
    value: text,
    minLength,
    onChange: ({ target }: ChangeEvent<HTMLInputElement | HTMLTextAreaElement>) => onChange(target.value || undefined),
  };
  const isOneLine = !text.includes('\n') && (format !== '' || pattern !== undefined || (maxLength ?? 101) <= 100);
  return isOneLine ? (
    <input {...props} type={INPUT_TYPES[format] ?? 'text'} />
  ) : (
    <textarea {...props} rows={1} dir="auto" />
  );
}

export function ChoiceControl({ schema, value, onChange, attributes }: ControlProps): ReactNode {
  const choices = listChoices(schema) ?? [];
  const index = choices.indexOf(value as Json);
  const describe = (choice: Json): string =>
    typeof choice === 'boolean'
      ? choice
        ? 'Yes'
        : 'No'
      : typeof choice === 'string'
        ? choice
        : JSON.stringify(choice);
  return (
    <select
      {...attributes}
      value={index < 0 ? '' : index}
      onChange={({ target }) => onChange(target.value === '' ? undefined : choices[Number(target.value)])}
    >
      <option value="">{attributes.required ? 'Choose…' : 'Not set'}</option>
      {choices.map((choice, position) => (
        <option key={position} value={position}>
          {describe(choice)}
        </option>
      ))}
    </select>
  );
}

/** Keeps the text as it is typed. While it cannot be parsed, the value stays what it last was. */
function useParsedText({ value, onChange, attributes }: ControlProps, parse: (text: string) => Json) {
  const [text, setText] = useState(value === undefined || value === null ? '' : JSON.stringify(value, null, 2));
  const [problem, setProblem] = useState('');
  const change = ({ target }: ChangeEvent<HTMLInputElement | HTMLTextAreaElement>): void => {
    let message = '';
    try {
      onChange(target.value === '' ? undefined : parse(target.value));
    } catch (error) {
      message = (error as Error).message;
    }
    target.setCustomValidity(message);
    setText(target.value);
    setProblem(message);
  };
  return {
    props: { ...attributes, value: text, onChange: change, 'aria-invalid': problem !== '' },
    problem: problem && <p className="problem">{problem}</p>,
  };
}

export function NumberControl(control: ControlProps): ReactNode {
  const { props, problem } = useParsedText(control, (text) => parseNumber(text, control.schema.type === 'integer'));
  return (
    <>
      <input {...props} autoComplete="off" />
      {problem}
    </>
  );
}

export function JsonControl(control: ControlProps): ReactNode {
  const { props, problem } = useParsedText(control, parseJson);
  return (
    <>
      <textarea {...props} className="code" rows={3} placeholder="JSON" spellCheck={false} />
      {problem}
    </>
  );
}

export function FileControl({ value, onChange, attributes }: ControlProps): ReactNode {
  const upload = useMutation({
    mutationFn(chosen: File) {
      const body = new FormData();
      body.set('file', chosen);
      return fetchJson<FileRef>('/files', { method: 'POST', body });
    },
  });
  const choose = ({ target }: ChangeEvent<HTMLInputElement>): void => {
    const chosen = target.files?.[0];
    target.setCustomValidity(chosen ? 'Wait until the file has been uploaded.' : '');
    upload.reset();
    if (!chosen) return onChange(undefined);
    // Callbacks that are passed here do not run once another file has been chosen, or the field has been removed.
    upload.mutate(chosen, {
      onSuccess(stored) {
        // A key that is pressed before the next render would write back the form's value without the file.
        flushSync(() => onChange(stored));
        target.setCustomValidity('');
      },
      onError: ({ message }) => target.setCustomValidity(message),
    });
  };
  const file = isRecord(value) ? (value as FileRef) : undefined;
  const uploaded = file && `${file.name} is uploaded (${formatCount(file.size, 'byte')}).`;
  return (
    <>
      <input {...attributes} required={attributes.required && !file} type="file" onChange={choose} />
      <p className={upload.error ? 'problem' : 'hint'} role="status">
        {upload.isPending ? 'Uploading…' : (upload.error?.message ?? uploaded)}
      </p>
    </>
  );
}
