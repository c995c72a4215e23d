// Every environment variable that Evercrew reads, for docs/reference/environment.md. Nothing loads this list at run
// time. test/reference/environment-variables.test.ts checks it against the source.

import { DEFAULT_MODEL } from '../models/default-models.js';
import { MODEL_PROVIDERS } from '../models/providers.js';

export interface EnvironmentVariable {
  /** The variable's name, followed by its other names. The first one that is set wins. */
  names: string[];
  meaning: string;
  /** What holds when the variable is not set. */
  default: string;
}

const define = (names: string | string[], meaning: string, fallback = 'none'): EnvironmentVariable => ({
  names: [names].flat(),
  meaning,
  default: fallback,
});

const DEFAULT_URLS: Record<string, string> = {
  azure: 'none; it is required',
  ollama: '`http://localhost:11434`',
  hosted_vllm: '`http://localhost:8000`',
};

const KEY_NOTES = {
  always: 'It is required.',
  hosted: 'It is required unless a base URL is set.',
  never: 'It is optional.',
};

const providerVariables = Object.entries(MODEL_PROVIDERS).flatMap(([prefix, { keys, urls, needsKey }]) => [
  define(keys, `The API key for \`${prefix}/\` models. ${KEY_NOTES[needsKey]}`),
  define(urls, `The base URL for \`${prefix}/\` models.`, DEFAULT_URLS[prefix] ?? "the provider's own"),
]);

const definePem = (prefix: string, subject: string): EnvironmentVariable[] => [
  define(`${prefix}_PATH`, `The PEM file of ${subject}.`),
  define(`${prefix}_DATA`, `The PEM text of ${subject}, in place of a file.`),
];

/** The variables by their heading in the reference. */
export const ENVIRONMENT_VARIABLES: Record<string, EnvironmentVariable[]> = {
  Evercrew: [
    define(
      'EVERCREW_HOME',
      "The folder for the embedded server's state, the default store and other local files. It must be on a local disk.",
      '`.evercrew` in the project',
    ),
    define(
      'EVERCREW_STORE',
      'The store, as the path of a SQLite file or a `postgres://` URL. All workers of a task queue need the same one.',
      '`store.db` in `EVERCREW_HOME`',
    ),
    define(
      'EVERCREW_ENCRYPTION_KEYS',
      'The keys that encrypt histories and the store, separated by commas or spaces. The first encrypts, and all of them decrypt.',
      'no encryption',
    ),
    define(
      'EVERCREW_APPROVER_KEY',
      'The private key with which `approve`, `reject` and `answer` sign, as a path or as the key itself.',
      'decisions are unsigned',
    ),
    define(
      'EVERCREW_HTTP_KEY',
      "The private key with which `serve` and `dev` sign their callers' decisions, as a path or as the key itself.",
    ),
    define(
      'EVERCREW_OUTPUT',
      'The folder for the output files of a CrewAI project.',
      "the project's folder, or `output` in `EVERCREW_HOME` if that is read-only",
    ),
    define('EVERCREW_PYTHON_PROCESSES', 'How many Python programs a worker runs at a time. Further runs wait.', '16'),
  ],
  Temporal: [
    define(
      'TEMPORAL_ADDRESS',
      'The Temporal server, as `host:port`. The port may be left out if it is 7233.',
      'the embedded server',
    ),
    define('TEMPORAL_NAMESPACE', 'The namespace on that server.', '`default`'),
    define('TEMPORAL_API_KEY', 'An API key, such as one for Temporal Cloud. Setting it turns TLS on.'),
    define(
      'TEMPORAL_TLS',
      'Whether to connect with TLS: `true` or `false`.',
      'on if an API key or another TLS variable is set',
    ),
    ...definePem('TEMPORAL_TLS_CLIENT_CERT', 'the client certificate for mutual TLS'),
    ...definePem('TEMPORAL_TLS_CLIENT_KEY', "that certificate's private key"),
    ...definePem('TEMPORAL_TLS_SERVER_CA_CERT', 'a private certificate authority'),
    define('TEMPORAL_TLS_SERVER_NAME', "The name on the server's certificate.", 'the host in `TEMPORAL_ADDRESS`'),
    define('TEMPORAL_UI_URL', "The address of an outside server's Web UI, for links to runs.", 'no links'),
    define(
      'TEMPORAL_CLI_PATH',
      'The `temporal` program that runs the embedded server. A wrong path is an error.',
      'found on `PATH`, or else installed in the cache folder',
    ),
  ],
  Models: [
    define('MODEL', 'The model of every agent that names none.', `none; in a CrewAI project, \`${DEFAULT_MODEL}\``),
    define(['MODEL_NAME', 'OPENAI_MODEL_NAME'], 'In a CrewAI project, other names for `MODEL`.'),
    define(
      ['BASE_URL', 'API_BASE'],
      "In a CrewAI project, the base URL of that default model, unless its provider's own variable is set.",
    ),
    ...providerVariables,
    define(
      'AZURE_API_VERSION',
      "The version of Azure's API. A dated version applies only to Chat Completions.",
      'the v1 API',
    ),
    define(
      ['AWS_REGION', 'AWS_REGION_NAME', 'AWS_DEFAULT_REGION'],
      'The region for `bedrock/` models, which require it.',
    ),
    define(
      'AWS_ACCESS_KEY_ID',
      'The id of an access key for `bedrock/` models, which need one if they have no API key.',
    ),
    define('AWS_SECRET_ACCESS_KEY', 'The secret of that access key.'),
  ],
  'Web search': [
    define('BRAVE_API_KEY', 'The key of `webSearchTool` for the provider `brave`.'),
    define('SERPER_API_KEY', 'The key of `webSearchTool` for the provider `serper`.'),
    define('TAVILY_API_KEY', 'The key of `webSearchTool` for the provider `tavily`.'),
  ],
  Proxies: [
    define(
      ['https_proxy', 'HTTPS_PROXY'],
      'The proxy for requests to `https://` addresses. Loopback is always reached directly.',
    ),
    define(['http_proxy', 'HTTP_PROXY'], 'The proxy for requests to `http://` addresses.'),
    define(
      ['no_proxy', 'NO_PROXY'],
      'The domains, addresses and CIDR ranges that are reached directly, separated by commas, or `*` for all.',
    ),
  ],
  PostgreSQL: [
    define(
      'PGHOST',
      "The database's host, if the URL in `EVERCREW_STORE` has none. The driver reads its other usual variables too.",
      '`localhost`',
    ),
    define('PGSSLMODE', 'The TLS mode, if the URL has no `sslmode`.', 'no TLS'),
    define('PGSSLROOTCERT', "The certificate authority's file, if TLS is on and the URL has no `sslrootcert`."),
    define('PGSSLCERT', "The client certificate's file, if TLS is on and the URL has no `sslcert`."),
    define('PGSSLKEY', "The file of the client's private key, if TLS is on and the URL has no `sslkey`."),
    define(
      'PGCHANNELBINDING',
      'Whether to use channel binding, if the URL does not say: `disable`, `prefer` or `require`.',
      '`disable`',
    ),
  ],
  Tracing: [
    define(
      ['OTEL_EXPORTER_OTLP_TRACES_ENDPOINT', 'OTEL_EXPORTER_OTLP_ENDPOINT'],
      'The OpenTelemetry collector to which spans are sent. Setting it turns tracing on.',
    ),
    define(
      ['OTEL_EXPORTER_OTLP_TRACES_PROTOCOL', 'OTEL_EXPORTER_OTLP_PROTOCOL'],
      'The protocol of the collector. Only the default is built in.',
      '`http/protobuf`',
    ),
    define('OTEL_EXPORTER_OTLP_HEADERS', 'Headers for the collector, as `name=value` pairs separated by commas.'),
    define(
      'OTEL_TRACES_EXPORTER',
      '`otlp` turns the built-in exporter on, and `none` turns it off.',
      '`otlp` if an endpoint is set',
    ),
    define('OTEL_SERVICE_NAME', 'The name of the service in traces.', '`evercrew`'),
    define('OTEL_RESOURCE_ATTRIBUTES', 'Further attributes of the service, as `name=value` pairs separated by commas.'),
    define(
      'OTEL_TRACES_SAMPLER',
      '`parentbased_traceidratio` keeps a share of the runs, each of them whole, and `always_off` keeps none.',
      'every run is kept',
    ),
    define('OTEL_TRACES_SAMPLER_ARG', 'The share of runs to keep, from 0 to 1.', '1'),
    define(
      'OTEL_BSP_SCHEDULE_DELAY',
      'The milliseconds between exports. A worker that is killed loses the spans of this period.',
      '5000',
    ),
    define(
      'OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT',
      '`true` adds prompts, replies, arguments and results to spans, unencrypted.',
      '`false`',
    ),
    define('OTEL_SDK_DISABLED', '`true` turns tracing off.', '`false`'),
  ],
  'The system': [
    define('NO_COLOR', 'Any value turns colours off in the terminal.'),
    define('TERM', '`dumb` turns colours and interactive questions off.'),
    define('PATH', 'The folders in which programs such as `temporal` are looked up.'),
    define(
      ['XDG_CACHE_HOME', 'LOCALAPPDATA'],
      'The cache folder in which the Temporal CLI is installed.',
      '`~/.cache`, or `~/Library/Caches` on macOS',
    ),
    define('VIRTUAL_ENV', 'The Python environment for `--python`, if the project has no `.venv` or `venv` folder.'),
    define('npm_command', 'npm sets this variable. The commands that Evercrew suggests then begin with `npx`.'),
  ],
};
