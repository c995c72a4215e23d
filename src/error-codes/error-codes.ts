// Every error code that Evercrew raises, with its cause and remedy. To add a code, add an entry to the file of its area
// and run `npm run docs -- --write`. A released code is never renamed.
//
// The rest of the source imports only the `ErrorCode` type, so these texts are never loaded or bundled.

import { AGENT_CODES } from './agent-codes.js';
import { CLIENT_CODES } from './client-codes.js';
import { COMMAND_CODES } from './command-codes.js';
import { EVAL_CODES } from './eval-codes.js';
import { FLOW_CODES } from './flow-codes.js';
import { HTTP_CODES } from './http-codes.js';
import { MODEL_CODES } from './model-codes.js';
import { PROJECT_CODES } from './project-codes.js';
import { PYTHON_CODES } from './python-codes.js';
import { SERVER_CODES } from './server-codes.js';
import { STORE_CODES } from './store-codes.js';
import { TESTING_CODES } from './testing-codes.js';
import { TOOL_CODES } from './tool-codes.js';

/** The codes by their heading in docs/reference/errors.md. */
export const ERROR_CODES_BY_AREA = {
  'Definitions and settings': PROJECT_CODES,
  'Starting and steering runs': CLIENT_CODES,
  'Runs, flows and steps': FLOW_CODES,
  'Agents, tasks and memory': AGENT_CODES,
  Models: MODEL_CODES,
  'Tools, approvals and effects': TOOL_CODES,
  'Python projects': PYTHON_CODES,
  'The Temporal server and workers': SERVER_CODES,
  'The store and encryption': STORE_CODES,
  'The HTTP API and webhooks': HTTP_CODES,
  'The command line': COMMAND_CODES,
  'Tests, recordings and rehearsals': TESTING_CODES,
  Evals: EVAL_CODES,
} satisfies Record<string, Record<string, { cause: string; remedy: string }>>;

type Areas = typeof ERROR_CODES_BY_AREA;
type ListedCode = { [Area in keyof Areas]: keyof Areas[Area] }[keyof Areas];

/** A code that Evercrew itself raises. The entry `http_NNN` stands for one code for each HTTP status. */
export type ErrorCode = Exclude<ListedCode, 'http_NNN'> | `http_${number}`;
