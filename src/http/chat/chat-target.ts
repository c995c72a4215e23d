// Finds the flow that holds a chat with an agent or a flow, and fits a user's message to that flow's `.receive` step.

import type { z } from 'zod';
import { getChatFlowName } from '../../define/compile/chat-flows.js';
import { takesFile } from '../../define/file.js';
import type { Project } from '../../define/project.js';
import { describeIssues, toJsonSchema } from '../../define/schema/zod-schemas.js';
import { EvercrewError } from '../../errors.js';
import type { RouteCall } from '../route.js';
import { requireServed } from '../served-definitions.js';

export interface ChatTarget {
  flow: string;
  receive: { name: string; schema?: z.ZodType };
  /** The sources of the steps that speak in a thread. Only their replies are shown. */
  speakers: string[];
}

/** A user's message, in either protocol. Each file's `url` should be a data URL. */
export interface UserMessage {
  id: string;
  text: string;
  files: { name?: string; type?: string; url: string }[];
}

const MAX_FILES = 20;

export function findChatTarget(project: Project, name: string): ChatTarget | undefined {
  const served = requireServed(project, name);
  const flow = served.kind === 'agent' ? getChatFlowName(served) : name;
  const entry = project.catalogue.get(flow);
  const steps = entry?.kind === 'flow' ? entry.definition.steps : [];
  const receives = steps.filter((step) => step.method === 'receive');
  const receive = receives.length === 1 ? receives[0] : receives.find((step) => step.name === 'message');
  const speakers = steps.filter((step) => step.method === 'agent' && step.thread).map((step) => `${flow}/${step.name}`);
  return receive && speakers.length > 0 ? { flow, receive, speakers } : undefined;
}

export function requireChatTarget(project: Project, name: string): ChatTarget {
  const target = findChatTarget(project, name);
  if (target) return target;
  throw new EvercrewError(
    'no_chat',
    `"${name}" cannot chat. That takes an agent, or a flow with an .agent step that has a thread and a .receive step that is its only one or is named "message".`,
  );
}

/** A step that takes a string gets the text. Any other gets `{ text, files }`, with the files uploaded. */
export async function toMessageData(
  call: RouteCall,
  { receive: { name, schema } }: ChatTarget,
  { text, files }: UserMessage,
): Promise<unknown> {
  if (files.length > 0 && !takesFile(schema)) throw new EvercrewError('bad_file', `The step "${name}" takes no files.`);
  if (files.length > MAX_FILES) throw new EvercrewError('too_large', `A message may have ${MAX_FILES} files.`);
  if (text.trim() === '' && files.length === 0) throw new EvercrewError('bad_input', 'The message is empty.');
  const uploads = [];
  for (const file of files) uploads.push(await uploadDataUrl(call, file));
  const takesText = schema === undefined || toJsonSchema(schema).type === 'string';
  const data = takesText ? text : { text, ...(takesFile(schema) && { files: uploads }) };
  const { error } = (await schema?.safeParseAsync(data)) ?? {};
  if (error)
    throw new EvercrewError('bad_input', `The step "${name}" cannot take this message: ${describeIssues(error)}`);
  return data;
}

/** Any other kind of URL would make the server fetch whatever a caller names. */
async function uploadDataUrl(
  { client, caller }: RouteCall,
  { name = 'attachment', type, url }: UserMessage['files'][number],
) {
  const content =
    url.startsWith('data:') &&
    (await fetch(url).then(
      (response) => response.blob(),
      () => undefined,
    ));
  if (!content)
    throw new EvercrewError('bad_file', `The attachment ${JSON.stringify(name)} must be sent as a data URL.`);
  return client.upload(await content.arrayBuffer(), { name, type: type ?? content.type, tenant: caller.tenant });
}
