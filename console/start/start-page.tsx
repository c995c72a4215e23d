// Lists what the project can run, and starts one of those from a form.
import { useMutation } from '@tanstack/react-query';
import { ArrowLeft, Bot, MessageSquare, PackageOpen, Play, SearchX, Users, Workflow } from 'lucide-react';
import { type ReactNode, useState } from 'react';
import { formatRunPath } from '../../src/protocol/console-links.js';
import { createId, fetchJson, route } from '../api/fetch-api.js';
import { type Definition, useDefinitions, useHasRole } from '../api/queries.js';
import { Alert } from '../components/alert.js';
import { Message, QueryView } from '../components/query-view.js';
import { Form } from '../forms/form.js';
import { createInitialValue, type Schema } from '../forms/form-schema.js';
import { SchemaForm } from '../forms/schema-field.js';
import { navigate } from '../shell/location.js';

const ICONS = { flow: Workflow, crew: Users, agent: Bot };

export function StartPage({ name }: { name: string | undefined }): ReactNode {
  return (
    <QueryView query={useDefinitions()}>
      {({ items }) => {
        if (name === undefined) return <DefinitionList definitions={items} />;
        const definition = items.find((item) => item.name === name);
        return definition ? (
          <StartForm key={name} definition={definition} />
        ) : (
          <Message icon={SearchX} title="The project has nothing of this name" />
        );
      }}
    </QueryView>
  );
}

function DefinitionList({ definitions }: { definitions: Definition[] }): ReactNode {
  return (
    <div className="page stack">
      <title>Start · Evercrew</title>
      <header className="page-header">
        <h1>Start</h1>
      </header>
      {definitions.length === 0 && <Message icon={PackageOpen} title="The project lists no flow, crew or agent" />}
      <ul className="definitions">
        {definitions.map(({ name, kind, input, chat }) => {
          const Icon = ICONS[kind];
          const fields = Object.keys((input as Schema).properties ?? {});
          return (
            <li key={name} className="card stack">
              <div className="row">
                <h2>
                  <Icon /> {name}
                </h2>
                <span className="tag">{kind}</span>
              </div>
              <p className="summary">{fields.length > 0 ? `Takes ${fields.join(', ')}` : 'Needs no input'}</p>
              <div className="actions">
                <a className="button" href={route`#/start/${name}`} aria-label={`Start ${name}`}>
                  <Play /> Start
                </a>
                {chat && (
                  <button
                    type="button"
                    className="button"
                    aria-label={`Chat with ${name}`}
                    onClick={() => navigate(route`#/chat/${name}/${createId()}`)}
                  >
                    <MessageSquare /> Chat
                  </button>
                )}
              </div>
            </li>
          );
        })}
      </ul>
    </div>
  );
}

function StartForm({ definition: { name, input } }: { definition: Definition }): ReactNode {
  const schema = input as Schema;
  const mayRead = useHasRole()('read');
  // The id changes with the input. So sending the same form twice, as after a lost answer, starts one run.
  const [draft, setDraft] = useState(() => ({ id: createId(), input: createInitialValue(schema, true) }));
  const start = useMutation({
    mutationFn: () => fetchJson<{ id: string }>('/runs', { json: { name, ...draft, stream: true } }),
    onSuccess: ({ id }) => mayRead && navigate(formatRunPath(id)),
  });
  return (
    <div className="page narrow stack">
      <title>{`Start ${name} · Evercrew`}</title>
      <a className="back" href="#/start">
        <ArrowLeft /> Start
      </a>
      <h1>Start {name}</h1>
      <div className="card">
        <Form onSubmit={start.mutate}>
          <SchemaForm
            label="Input"
            schema={schema}
            value={draft.input}
            onChange={(value) => setDraft({ id: createId(), input: value })}
          />
          {start.error && <Alert tone="danger">{start.error.message}</Alert>}
          {start.data && (
            <Alert tone="success">
              The run <code>{start.data.id}</code> has started.
            </Alert>
          )}
          <div className="actions">
            <button type="submit" className="button primary" disabled={start.isPending}>
              <Play /> Start the run
            </button>
          </div>
        </Form>
      </div>
    </div>
  );
}
