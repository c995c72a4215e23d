// A form for any JSON Schema. A value that nobody touches stays exactly as it was given.
import { Plus, Trash2 } from 'lucide-react';
import { type ReactNode, useId, useLayoutEffect, useRef, useState } from 'react';
import { getOwn, isRecord, type Json, type JsonObject } from '../../src/json/json.js';
import { createId } from '../api/fetch-api.js';
import { toWords } from '../components/format.js';
import { ChoiceControl, FileControl, JsonControl, NumberControl, TextControl } from './controls.js';
import { chooseControl, createInitialValue, type Schema, unwrapNullable, withoutDefault } from './form-schema.js';

interface FieldProps {
  label: string;
  schema: Schema;
  isRequired: boolean;
  value: Json | undefined;
  onChange: (value: Json | undefined) => void;
}

type FormProps = Pick<FieldProps, 'label' | 'schema' | 'value' | 'onChange'>;

const CONTROLS = {
  choice: ChoiceControl,
  text: TextControl,
  number: NumberControl,
  file: FileControl,
  json: JsonControl,
};

/** The fields of an object stand directly in the form. Any other value is one field with this label. */
export function SchemaForm(props: FormProps): ReactNode {
  if (chooseControl(props.schema, undefined) === 'object') return <ObjectFields {...props} />;
  return <SchemaField {...props} isRequired={props.schema.default === undefined && props.schema.type !== 'object'} />;
}

export function SchemaField(given: FieldProps): ReactNode {
  const id = useId();
  const { schema, isNullable } = unwrapNullable(given.schema);
  // An upload ends after other fields may have changed, so it must reach the parent's latest value.
  const latest = useRef(given.onChange);
  useLayoutEffect(() => {
    latest.current = given.onChange;
  });
  const [initial] = useState(given.value);
  const kind = chooseControl(schema, initial);
  // A field that is emptied must not be left out if it has a default, since the run would get that default unseen.
  const isRequired = !isNullable && (given.isRequired || (schema.default !== undefined && initial !== undefined));
  const mayBeBlank = isRequired && kind === 'text' && typeof initial === 'string' && !schema.minLength;
  const emptied = isNullable ? null : mayBeBlank ? '' : undefined;
  const onChange: FieldProps['onChange'] = (value) => latest.current(value === undefined ? emptied : value);
  const props = { ...given, schema, isRequired, onChange };
  if (kind === 'object' || kind === 'list') return <Group {...props} />;

  const Control = CONTROLS[kind];
  const hint = kind === 'file' ? undefined : schema.description;
  const attributes = { id, required: props.isRequired, 'aria-describedby': hint && `${id}-hint` };
  return (
    <div className="field">
      <label htmlFor={id}>
        {schema.title ?? props.label}
        {!props.isRequired && <span className="muted"> (optional)</span>}
      </label>
      {hint && (
        <p className="hint" id={`${id}-hint`}>
          {hint}
        </p>
      )}
      <Control schema={schema} value={props.value} onChange={onChange} attributes={attributes} />
    </div>
  );
}

function Group(props: FieldProps): ReactNode {
  const { label, schema, isRequired, value, onChange } = props;
  const isSet = isRequired || (value !== undefined && value !== null);
  return (
    <fieldset className="group stack">
      <legend>{schema.title ?? label}</legend>
      {schema.description && <p className="hint">{schema.description}</p>}
      {isSet && (schema.type === 'array' ? <ListItems {...props} /> : <ObjectFields {...props} />)}
      {!isRequired && (
        <button
          type="button"
          className="button small"
          onClick={() => onChange(isSet ? undefined : createInitialValue(withoutDefault(schema), true))}
        >
          {isSet ? 'Leave out' : 'Fill in'}
        </button>
      )}
    </fieldset>
  );
}

function ObjectFields({ schema: { properties = {}, required = [] }, value, onChange }: FormProps): ReactNode {
  const fields = (isRecord(value) ? value : {}) as JsonObject;
  const change = (name: string, changed: Json | undefined): void => {
    const { [name]: _old, ...others } = fields;
    onChange(changed === undefined ? others : { ...fields, [name]: changed });
  };
  return Object.entries(properties).map(([name, schema]) => (
    <SchemaField
      key={name}
      label={toWords(name)}
      schema={schema}
      isRequired={required.includes(name) && schema.default === undefined}
      value={getOwn(fields, name)}
      onChange={(changed) => change(name, changed)}
    />
  ));
}

function ListItems({ label, schema: { items: schema = {} }, value, onChange }: FieldProps): ReactNode {
  const items = Array.isArray(value) ? value : [];
  // Controls keep text of their own, so each must stay with its item when another is removed.
  const [keys, setKeys] = useState(() => items.map(createId));
  const add = (): void => {
    setKeys([...keys, createId()]);
    onChange([...items, createInitialValue(schema, true) ?? null]);
  };
  const remove = (index: number): void => {
    setKeys(keys.toSpliced(index, 1));
    onChange(items.toSpliced(index, 1));
  };
  return (
    <>
      {items.map((item, index) => (
        <div key={keys[index]} className="list-item">
          <SchemaField
            label={`${label} ${index + 1}`}
            schema={schema}
            isRequired
            value={item}
            onChange={(changed) => onChange(items.with(index, changed ?? null))}
          />
          <button
            type="button"
            className="button quiet"
            aria-label={`Remove ${label} ${index + 1}`}
            onClick={() => remove(index)}
          >
            <Trash2 />
          </button>
        </div>
      ))}
      <button type="button" className="button small" aria-label={`Add to ${label}`} onClick={add}>
        <Plus /> Add
      </button>
    </>
  );
}
