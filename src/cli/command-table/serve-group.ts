import { createOption } from 'commander';
import type { CommandSpec } from './command-spec.js';
import { assignOption, createIntegerOption, modelOption } from './shared-options.js';

const operationsOptions = [
  createOption('--health <[ip:]port>', 'serve /livez and /readyz, on loopback unless an address is given'),
  createOption('--metrics <[ip:]port>', 'serve Prometheus metrics at /metrics, on loopback unless an address is given'),
  createOption('--log <level>', 'write logs of this level and above to stderr, as JSON lines').choices([
    'debug',
    'info',
    'warn',
    'error',
  ]),
  createOption('--drain-for <duration>', 'how long calls in flight get to finish at shutdown (default: 30s)'),
  createOption(
    '--liveness-timeout <duration>',
    'how long a worker may be silent before others take over its calls (default: 1.5s)',
  ),
  createOption(
    '--stall-timeout <duration>',
    'how long the event loop may be blocked before other workers take over (default: 5m)',
  ),
  createOption('--heartbeat-timeout <duration>', "Temporal's heartbeat timeout for new runs (default: 45s)"),
];

const keyOption = createOption(
  '--key <file>',
  'the private key that signs the decisions of HTTP callers (default: EVERCREW_HTTP_KEY)',
);

export const SERVE_COMMANDS: CommandSpec[] = [
  {
    usage: 'dev',
    summary: 'Run the embedded server, its Web UI, a worker and the HTTP API.',
    detail:
      'It reloads the project when its sources, YAML or .env change.\nState is kept in .evercrew (EVERCREW_HOME).',
    options: [
      createIntegerOption('--port <port>', "the server's port (default: 7233 if free)", 0, 65_535),
      createIntegerOption('--ui-port <port>', "the Web UI's port (default: 8233 if free)", 0, 65_535),
      createIntegerOption('--http-port <port>', "the HTTP API's port (default: 8300 if free)", 0, 65_535),
      createOption('--no-watch', 'keep the project as it was loaded, in a single process'),
      keyOption,
      modelOption,
      assignOption,
      ...operationsOptions,
    ],
    examples: ['dev --model ollama/llama3.2'],
    longRunning: true,
    load: () => import('../commands/dev-command.js'),
  },
  {
    usage: 'worker',
    summary: 'Run a worker for the server in TEMPORAL_ADDRESS.',
    detail: 'Ctrl-C or SIGTERM lets the calls in flight finish. A second one stops at once.',
    options: [modelOption, assignOption, ...operationsOptions],
    examples: ['worker --task-queue payments', 'worker --health 8081 --metrics 9464 --log info'],
    longRunning: true,
    load: () => import('../commands/worker-command.js'),
  },
  {
    usage: 'serve',
    summary: 'Serve the HTTP API.',
    detail: 'Without TEMPORAL_ADDRESS it also runs the embedded server and a worker. With it, it is only a client.',
    options: [
      createIntegerOption('--port <port>', 'the port to listen on (default: 8300)', 0, 65_535),
      createOption('--host <address>', 'the address to listen on (default: 127.0.0.1)'),
      createOption('--api-keys', 'accept the keys of "keys api", if the project has no authenticator'),
      keyOption,
      modelOption,
      assignOption,
    ],
    examples: ['serve', 'serve --host 0.0.0.0 --api-keys'],
    longRunning: true,
    load: () => import('../commands/serve-command.js'),
  },
  {
    usage: 'doctor',
    summary: 'Check the project, server, workers, store and model settings.',
    detail:
      "It starts no server and no run. Run it where a worker runs, since it reads that machine's settings.\nThe exit code is 1 if a check fails; warnings do not count.",
    options: [modelOption, createOption('--call-models', 'also send each model one short request, which is paid for')],
    examples: ['doctor', 'doctor --call-models --json'],
    load: () => import('../commands/doctor-command.js'),
  },
];
