// A module hook, which Node runs on a thread of its own. It reports each file that is imported as a native ES module.
import type { InitializeHook, LoadHook } from 'node:module';
import { fileURLToPath } from 'node:url';
import type { MessagePort } from 'node:worker_threads';
import { stampFile } from '../project/file-stamps.js';

let reports: MessagePort | undefined;

export const initialize: InitializeHook<MessagePort> = (port) => {
  reports = port;
};

export const load: LoadHook = (url, context, nextLoad) => {
  if (url.startsWith('file:')) reports?.postMessage([fileURLToPath(url), stampFile(fileURLToPath(url))]);
  return nextLoad(url, context);
};
