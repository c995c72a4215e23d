import { assign, type CommandEntry, model, whole } from './entry.js';

export const SERVE: CommandEntry[] = [
  {
    usage: 'dev',
    summary: 'Run the embedded server, its Web UI and a worker.',
    detail: 'State is kept in .evercrew (EVERCREW_HOME). Restart it to load changes to the project.',
    options: [
      whole('--port <port>', "the server's port (default: 7233 if free)", 0, 65_535),
      whole('--ui-port <port>', "the Web UI's port (default: 8233 if free)", 0, 65_535),
      model,
      assign,
    ],
    examples: ['dev --model ollama/llama3.2'],
    serves: true,
    load: () => import('../commands/dev.js'),
  },
  {
    usage: 'worker',
    summary: 'Run a worker for the server in TEMPORAL_ADDRESS.',
    detail: 'Ctrl-C or SIGTERM lets the calls in flight finish. A second one stops at once.',
    options: [model, assign],
    examples: ['worker --task-queue payments'],
    serves: true,
    load: () => import('../commands/worker.js'),
  },
];
