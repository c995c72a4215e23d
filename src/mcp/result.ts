import type { McpToolOptions } from '../define/mcp.js';
import { EvercrewError } from '../plan/failure.js';
import type { CallToolResult } from './connection.js';

type File = { mediaType: string; data: string; uri?: string };

function partOf(content: CallToolResult['content'][number]): string | File {
  switch (content.type) {
    case 'text':
      return content.text;
    case 'resource_link':
      return `[Link to ${content.name}: ${content.uri}]`;
    case 'resource': {
      const { resource } = content;
      const { uri, mimeType = 'application/octet-stream' } = resource;
      return 'text' in resource ? resource.text : { mediaType: mimeType, data: resource.blob, uri };
    }
    default:
      return { mediaType: content.mimeType, data: content.data };
  }
}

/** What an agent or an action gets: the structured content if there is any, else the text. */
export function resultOf(
  { content, structuredContent, isError }: CallToolResult,
  binary: McpToolOptions['binary'],
): unknown {
  const parts = content.map(partOf);
  const text = parts
    .map((part) =>
      typeof part === 'string' ? part : `[${part.mediaType}, ${Buffer.byteLength(part.data, 'base64')} bytes]`,
    )
    .join('\n');
  if (isError) throw new EvercrewError('mcp_error', text || JSON.stringify(structuredContent ?? 'The tool failed.'));
  if (binary === 'base64')
    return { text, data: structuredContent, files: parts.filter((part) => typeof part !== 'string') };
  return structuredContent ?? text;
}
