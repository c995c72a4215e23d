// Classifies the files attached to messages, and converts them to a form that the model accepts.
import type { LanguageModelV3 } from '@ai-sdk/provider';
import { guessMediaType } from '../io/files/media-type.js';
import type { Attachment, Message, ModelObject, ModelRequest } from './model-types.js';

const TEXT_TYPE = /^text\/|^application\/([\w.-]+\+)?(json|xml|yaml|x-yaml|x-ndjson|javascript|sql|toml)$/i;

export const isHttpUrl = (source: string): boolean => /^https?:/i.test(source) && URL.canParse(source);

/** A link to anything but an image, a PDF or audio may put a web page into the prompt, so it is untrusted. */
export const mayLinkToText = (source: string): boolean =>
  isHttpUrl(source) && !guessMediaType(new URL(source).pathname);

export const isTextType = (mediaType: string): boolean => TEXT_TYPE.test(mediaType);

/**
 * Downloads each link that the provider cannot fetch. Inlines each text file into its message, because OpenAI and Azure
 * do not accept text as a file.
 */
export function prepareAttachments(model: ModelObject, { messages, download }: ModelRequest): Promise<Message[]> {
  const downloadIfNeeded = async (file: Attachment): Promise<Attachment> =>
    'url' in file && download && !(await canFetchUrl(model, file)) ? download(file) : file;
  return Promise.all(
    messages.map(async (message) => {
      if (message.role !== 'user' || !message.files?.length) return message;
      const texts = [message.text];
      const files: Attachment[] = [];
      for (const file of await Promise.all(message.files.map(downloadIfNeeded))) {
        if ('data' in file && isTextType(file.mediaType)) {
          const name = file.name === undefined ? '' : ` name=${JSON.stringify(file.name)}`;
          texts.push(`<file${name}>\n${Buffer.from(file.data, 'base64').toString()}\n</file>`);
        } else {
          files.push(file);
        }
      }
      return { ...message, text: texts.join('\n\n'), files };
    }),
  );
}

async function canFetchUrl(
  model: ModelObject,
  { url, mediaType }: Extract<Attachment, { url: string }>,
): Promise<boolean> {
  // `image/*` is the placeholder for a link whose extension does not tell its type.
  const isKnown = mediaType !== 'image/*';
  // The package for compatible servers declares no supported URLs, although most such servers can fetch an image.
  if (isKnown && mediaType.startsWith('image/') && !/^ollama|bedrock/.test(model.provider)) return true;
  const supported = (await (model as Partial<LanguageModelV3>).supportedUrls) ?? {};
  return Object.entries(supported).some(
    ([type, patterns]) =>
      (type === '*' || type === '*/*' || (isKnown && mediaType.startsWith(type.replace(/\*$/, '')))) &&
      patterns.some((pattern) => pattern.test(url)),
  );
}
