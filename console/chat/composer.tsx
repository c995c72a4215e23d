// The box in which a message is written. It keeps the message until the server has it.
import { useMutation } from '@tanstack/react-query';
import { ArrowUp, Paperclip, Square, X } from 'lucide-react';
import { type KeyboardEvent, type ReactNode, useRef, useState } from 'react';
import type { Json } from '../../src/json/json.js';
import { createId } from '../api/fetch-api.js';
import { Alert } from '../components/alert.js';
import { Form } from '../forms/form.js';
import { createInitialValue, type Schema } from '../forms/form-schema.js';
import { SchemaForm } from '../forms/schema-field.js';
import type { Part } from './chat-messages.js';
import type { Chat } from './use-chat.js';

function toFilePart(file: File): Promise<Part & Record<string, unknown>> {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () =>
      resolve({ type: 'file', filename: file.name, mediaType: file.type || undefined, url: reader.result });
    reader.onerror = () => reject(new Error(`${file.name} could not be read.`));
    reader.readAsDataURL(file);
  });
}

const createDraft = (text = '', files: File[] = []) => ({ id: createId(), text, files });

/** `inputSchema` is set if the first message must bring the run's input with it. */
export function Composer({ chat, inputSchema }: { chat: Chat; inputSchema: Schema | undefined }): ReactNode {
  const [{ id, text, files }, setDraft] = useState(createDraft);
  const [input, setInput] = useState<Json | undefined>(inputSchema && createInitialValue(inputSchema, true));
  const picker = useRef<HTMLInputElement>(null);
  const send = useMutation({
    mutationFn: async () =>
      chat.send(
        { id, role: 'user', parts: [...(await Promise.all(files.map(toFilePart))), { type: 'text', text }] },
        input,
      ),
    onSuccess: () => setDraft(createDraft()),
  });
  const maySend = !chat.isBusy && !send.isPending && (text.trim() !== '' || files.length > 0);
  const sendOnEnter = (event: KeyboardEvent<HTMLTextAreaElement>): void => {
    if (event.key !== 'Enter' || event.shiftKey || event.nativeEvent.isComposing) return;
    event.preventDefault();
    event.currentTarget.form?.requestSubmit();
  };
  const error = send.error ?? chat.error;
  return (
    <div className="composer">
      <Form onSubmit={() => maySend && send.mutate()}>
        {inputSchema && (
          <div className="card stack">
            <SchemaForm label="Input" schema={inputSchema} value={input} onChange={setInput} />
          </div>
        )}
        {error && <Alert tone="danger">{error.message}</Alert>}
        {files.length > 0 && (
          <div className="actions">
            {files.map((file, index) => (
              <button
                key={index}
                type="button"
                className="button small"
                aria-label={`Remove ${file.name}`}
                onClick={() => setDraft(createDraft(text, files.toSpliced(index, 1)))}
              >
                <bdi>{file.name}</bdi> <X />
              </button>
            ))}
          </div>
        )}
        <div className="composer-box">
          <input
            ref={picker}
            type="file"
            multiple
            hidden
            onChange={({ target }) => {
              setDraft(createDraft(text, [...files, ...(target.files ?? [])]));
              target.value = '';
            }}
          />
          <button
            type="button"
            className="button quiet"
            aria-label="Attach files"
            onClick={() => picker.current?.click()}
          >
            <Paperclip />
          </button>
          <textarea
            aria-label="Message"
            placeholder="Write a message"
            rows={1}
            dir="auto"
            value={text}
            readOnly={send.isPending}
            onChange={({ target }) => setDraft(createDraft(target.value, files))}
            onKeyDown={sendOnEnter}
          />
          {chat.isBusy ? (
            <button key="stop" type="button" className="button" aria-label="Stop the reply" onClick={chat.stop}>
              <Square />
            </button>
          ) : (
            <button key="send" type="submit" className="button primary" aria-label="Send" disabled={!maySend}>
              <ArrowUp />
            </button>
          )}
        </div>
      </Form>
    </div>
  );
}
