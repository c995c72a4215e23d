// Takes keys and the values of named fields out of a recording. A value gets the same placeholder everywhere, so a
// rehearsal on the redacted input builds the redacted prompts again, and finds their replies.

import { EvercrewError } from '../../errors.js';
import { isRecord, type Json, type JsonObject } from '../../json/json.js';
import { isFileRef } from '../../protocol/file-refs.js';
import type { RecordedModelCall, Recording } from '../../protocol/recording.js';
import { quoteNames } from '../../text.js';
import { createPlaceholders } from './create-placeholders.js';
import { findKeys, listSecretVariables, replaceKeys, SECRET_PLACEHOLDER } from './find-secrets.js';
import { createTextReplacer, mapScalars } from './replace-values.js';

const TOOL_TEXTS = ['description', 'title', 'enum', 'const', 'default', 'examples'];
const UPLOADS_WARNING = 'The contents of its uploads are not redacted.';

export function redactRecording(
  recording: Recording,
  fields: readonly string[],
  environment: NodeJS.ProcessEnv,
): Recording {
  const { values, keys, found } = inspectContent(recording, new Set(fields));
  const missing = fields.filter((field) => !found.has(field));
  if (missing.length > 0)
    throw new EvercrewError(
      'unknown_field',
      `The run has no field ${quoteNames(missing)} to redact, so nothing was recorded. Check the spelling.`,
    );

  const placeholders = createPlaceholders(values);
  const secrets = [...keys, ...listSecretVariables(environment)].map((secret) => [secret, SECRET_PLACEHOLDER] as const);
  const replaceText = createTextReplacer(
    new Map([...[...placeholders].map(([value, other]) => [String(value), other] as const), ...secrets]),
  );
  const replaceNumber = (number: number): number => Number(placeholders.get(number) ?? number);
  const redacted = mapContent(recording, (content) =>
    mapScalars(content, (text) => replaceKeys(replaceText(text)), replaceNumber),
  );
  if (fields.length === 0) return redacted;
  return {
    ...redacted,
    redacted: [...fields],
    warnings: [...recording.warnings, ...(recording.uploads.length > 0 ? [UPLOADS_WARNING] : [])],
  };
}

function inspectContent(recording: Recording, fields: ReadonlySet<string>) {
  const [values, keys, found] = [new Set<string | number>(), new Set<string>(), new Set<string>()];
  const visit = (value: Json, isNamed: boolean): void => {
    if (isNamed && (typeof value === 'number' || (typeof value === 'string' && value.trim() !== ''))) values.add(value);
    if (typeof value === 'string') {
      for (const key of findKeys(value)) keys.add(key);
      // A model's arguments and its typed answers are JSON text, and so is the result of many a tool.
      if (fields.size > 0) for (const embedded of parseEmbeddedJson(value)) visit(embedded, isNamed);
    }
    if (typeof value !== 'object' || value === null) return;
    for (const [name, child] of Object.entries(value)) {
      const isNamedHere = !Array.isArray(value) && fields.has(name);
      if (isNamedHere) found.add(name);
      // A reference to an upload must keep the id, type and size by which a rehearsal finds the file.
      if (!isFileRef(value) || name === 'name') visit(child, isNamed || isNamedHere);
    }
  };
  mapContent(recording, (content) => (visit(content, false), content));
  return { values, keys, found };
}

function parseEmbeddedJson(text: string): Json[] {
  const [start, end] = [text.search(/[[{]/), Math.max(text.lastIndexOf('}'), text.lastIndexOf(']'))];
  try {
    return start < 0 ? [] : [JSON.parse(text.slice(start, end + 1)) as Json];
  } catch {
    return [];
  }
}

/** Maps whatever came from users, models and tools, and leaves the names and counts that describe it. */
function mapContent(recording: Recording, map: (content: Json) => Json): Recording {
  const mapFields = <Holder extends object>(holder: Holder, ...names: (keyof Holder)[]): Holder => ({
    ...holder,
    ...Object.fromEntries(
      names.flatMap((name) => (holder[name] === undefined ? [] : [[name, map(holder[name] as Json)]])),
    ),
  });
  const mapParts = (parts: JsonObject[]): JsonObject[] => parts.map((part) => mapFields(part, 'text', 'input'));
  const mapMessage = (message: JsonObject): JsonObject => ({
    ...mapFields(message, 'text'),
    ...(Array.isArray(message.parts) && { parts: mapParts(message.parts.filter(isRecord) as JsonObject[]) }),
    ...(Array.isArray(message.files) && {
      files: (message.files as JsonObject[]).map((file) => mapFields(file, 'name', 'url')),
    }),
  });
  const mapError = <Holder extends { error?: { message: string } }>(holder: Holder): Holder =>
    holder.error ? { ...holder, error: mapFields(holder.error, 'message') } : holder;
  const mapRequest = <Request extends Pick<RecordedModelCall, 'agent' | 'system' | 'tools' | 'messages'>>(
    request: Request,
  ): Request => ({
    ...mapFields(request, 'agent', 'system'),
    ...(request.tools && { tools: mapToolTexts(request.tools, map) }),
    messages: request.messages.map(mapMessage),
  });
  const { modelCalls, refusals, calls, requests, messages, recalls, uploads } = recording;
  return {
    ...mapError(mapFields(recording, 'id', 'tenant', 'input', 'output', 'files')),
    modelCalls: modelCalls.map((call) => ({
      ...mapRequest(call),
      reply: mapParts(call.reply),
    })),
    ...(refusals && { refusals: refusals.map((refusal) => mapError(mapRequest(refusal))) }),
    calls: calls.map((call) => mapError(mapFields(call, 'args', 'result', 'writes', 'taint'))),
    requests: requests.map(({ answer, ...request }) => {
      const isOwnWords = answer !== undefined && !request.options.includes(answer.decision);
      return {
        ...mapFields(request, 'message', 'args'),
        ...(answer && {
          answer: mapFields(answer, 'by', 'comment', 'data', 'args', ...(isOwnWords ? (['decision'] as const) : [])),
        }),
      };
    }),
    messages: messages.map((message) => mapFields(message, 'data')),
    recalls: recalls.map((recall) => ({
      ...mapFields(recall, 'agent', 'query'),
      entries: recall.entries.map((entry) => mapFields(entry, 'text', 'from', 'taint')),
    })),
    uploads: uploads.map((upload) => mapFields(upload, 'name')),
  };
}

/** A tool's definition may quote the run, as a coworker's role does. Its names, types and limits come from the code. */
function mapToolTexts(definition: Json, map: (content: Json) => Json, isText = false): Json {
  if (Array.isArray(definition)) return definition.map((item) => mapToolTexts(item, map, isText));
  if (!isRecord(definition)) return isText && typeof definition === 'string' ? map(definition) : definition;
  return Object.fromEntries(
    Object.entries(definition).map(([name, field]) => [name, mapToolTexts(field, map, TOOL_TEXTS.includes(name))]),
  );
}
