// Shows JSON to people who do not read JSON.
import type { ReactNode } from 'react';
import { isRecord, type Json } from '../../src/json/json.js';
import type { RunError } from '../../src/protocol/failure.js';
import { Alert } from './alert.js';
import { describeTaintSource } from './format.js';
import { ExactText, LongText } from './text.js';

/** Beyond these, a value is shown as JSON, which needs neither an element for each entry nor a column for each level. */
const MAX_LAID_OUT_ENTRIES = 1000;
const MAX_LAID_OUT_DEPTH = 4;

interface ValueProps {
  value: Json | undefined;
  /** Nothing may be cut, because someone approves the value. */
  isWhole?: boolean;
}

function countEntries(value: Json): number {
  return typeof value === 'object' && value !== null
    ? Object.values(value).reduce((sum: number, child) => sum + countEntries(child), 1)
    : 1;
}

export function JsonText({ value, isWhole }: ValueProps): ReactNode {
  const Text = isWhole ? ExactText : LongText;
  return (
    <div className="code">
      <Text text={JSON.stringify(value, null, 2)} />
    </div>
  );
}

export function Value({ value, isWhole, depth = 0 }: ValueProps & { depth?: number }): ReactNode {
  if (value === undefined) return <span className="muted">not set</span>;
  if (typeof value === 'string' && value.trim() !== '')
    return isWhole ? <ExactText text={value} /> : <LongText text={value} />;
  const isLiteral = typeof value !== 'object' || value === null || Object.keys(value).length === 0;
  if (isLiteral)
    return (
      <span className="literal">
        <ExactText text={JSON.stringify(value)} />
      </span>
    );
  if (depth >= MAX_LAID_OUT_DEPTH || (depth === 0 && countEntries(value) > MAX_LAID_OUT_ENTRIES))
    return <JsonText value={value} isWhole={isWhole} />;
  const showChild = (child: Json | undefined): ReactNode => <Value value={child} isWhole={isWhole} depth={depth + 1} />;
  if (isRecord(value))
    return <Fields fields={Object.entries(value).map(([name, child]) => [name, showChild(child)])} />;
  return (
    <ol className="items">
      {value.map((item, index) => (
        <li key={index}>{showChild(item)}</li>
      ))}
    </ol>
  );
}

/** Leaves out the fields that have no content. */
export function Fields({ fields }: { fields: [name: string, content: ReactNode][] }): ReactNode {
  return (
    <dl className="fields">
      {fields
        .filter(([, content]) => content)
        .map(([name, content]) => (
          <div key={name}>
            <dt>
              <ExactText text={name} />
            </dt>
            <dd>{content}</dd>
          </div>
        ))}
    </dl>
  );
}

export function Section({ title, children }: { title: string; children: ReactNode }): ReactNode {
  return (
    <section className="section">
      <h2>{title}</h2>
      {children}
    </section>
  );
}

export function ErrorDetails({ error: { code, message, stack } }: { error: RunError }): ReactNode {
  return (
    <>
      <Alert tone="danger">
        <LongText text={message} /> <code>{code}</code>
      </Alert>
      {stack && (
        <div className="code">
          <LongText text={stack} />
        </div>
      )}
    </>
  );
}

export function TaintSources({ taint }: { taint: string[] }): ReactNode {
  return (
    <ul className="sources">
      {taint.map((source) => (
        <li key={source}>
          <ExactText text={describeTaintSource(source)} />
        </li>
      ))}
    </ul>
  );
}
