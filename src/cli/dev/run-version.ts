// Loads and serves one version of the project, in the child process that `dev` has started for it.
import { createServer } from 'node:net';
import { EvercrewError } from '../../errors.js';
import { KEYS_VARIABLE } from '../../security/encryption/encryption-codec.js';
import { log, startJsonLog } from '../../telemetry/log.js';
import { LOOPBACK } from '../../temporal/embedded/ports.js';
import { listen } from '../listen.js';
import { watchForProcessFailure } from '../process-failure.js';
import { type Supervisor, serveProject, withHttpServer } from '../serve.js';
import { Session } from '../session.js';
import { Interruption } from '../terminal/interruption.js';
import { Output, type TextPart, toPlainText } from '../terminal/terminal-output.js';
import { checkPythonSyntax } from './check-python-syntax.js';
import type { ChildMessage, ErrorFields, FixedVariables, LoadRequest } from './messages.js';
import { trackFiles } from './track-files.js';

/** These say where the open runs are and how to read them, so a version with other values would abandon those runs. */
const FIXED_VARIABLES = ['EVERCREW_HOME', 'EVERCREW_STORE', 'TEMPORAL_ADDRESS', 'TEMPORAL_NAMESPACE', KEYS_VARIABLE];

/** The entry points that a project is likely to import. They are loaded for its sake, and nothing here uses them. */
const COMMON_IMPORTS = ['evercrew', 'evercrew/tools', 'evercrew/testing'];

/** Each resolves when `dev` has sent the message of that type. */
interface ParentMessages {
  load: Promise<LoadRequest>;
  serve: Promise<unknown>;
  handOver: Promise<unknown>;
  stop: Promise<unknown>;
}

const send = (message: ChildMessage): Promise<unknown> =>
  new Promise((resolve) => process.send?.(message, undefined, {}, resolve));

/** Returns the exit code. */
export async function runVersion(messages: ParentMessages): Promise<number> {
  await preload();
  const request = await messages.load;
  const output = request.reload ? new ReloadOutput(request) : new Output(request.wantsJson);
  if (output.wantsJson) output.redirectStdout();
  const interruption = new VersionInterruption(output);
  void messages.stop.then(() => interruption.interrupt());

  let stopsCommand = !request.reload;
  const failure = watchForProcessFailure(() => stopsCommand);
  const onStage = (isServing: boolean) => (stopsCommand = isServing);
  try {
    await Promise.race([failure, loadAndServe(request, messages, { output, interruption, onStage })]);
    return 0;
  } catch (error) {
    const { name, code, message = String(error), stack } = Object(error) as ErrorFields;
    await send({ type: 'failed', error: { name, code, message, stack } });
    return 2;
  } finally {
    await output.flush();
  }
}

/** Imports what most versions need. Compiling a line makes jiti load its compiler. */
async function preload(): Promise<void> {
  const [{ createJiti }] = await Promise.all([
    import('jiti'),
    import('../../store/drivers/sqlite.js'),
    import('../../embedded/connect.js'),
    import('../../embedded/local-runtime.js'),
    import('../http-server.js'),
    import('../project/crewai-project.js'),
    ...COMMON_IMPORTS.map((name) => import(name)),
  ]);
  createJiti(import.meta.url, { fsCache: false }).transform({ source: 'export const one: number = 1;', ts: true });
}

async function loadAndServe(
  { options, apiUrl, reload }: LoadRequest,
  messages: ParentMessages,
  { output, interruption, onStage }: { output: Output; interruption: Interruption; onStage(isServing: boolean): void },
): Promise<void> {
  const tracker = trackFiles((message) => void send(message));
  // Without the channel, the event loop empties if the project awaits a promise that nothing will settle.
  process.channel?.unref();
  const session = await Session.open(options, output, interruption, 'reloads');
  const { python } = await session.prepareProject();
  if (python && reload) await checkPythonSyntax(python, reload.changedFiles);
  tracker.endLoad();
  process.channel?.ref();
  await send({ type: 'loaded', fixedVariables: readFixedVariables(reload?.fixedVariables) });
  await messages.serve;

  const [health, metrics] = await Promise.all(
    [options.health, options.metrics].map(async (given) => (given === undefined ? undefined : findFreePort())),
  );
  // The server is running already, and would otherwise say at each reload that it keeps its ports.
  const serveOptions = reload ? { ...options, port: undefined, uiPort: undefined } : options;
  try {
    // A client that kept its connection would go on talking to this version after a reload.
    await withHttpServer(session, { port: 0, key: options.key, keepAlive: false }, (api) => {
      const ports = { http: Number(new URL(api.url).port), health, metrics };
      const supervisor: Supervisor = {
        listenAt: { health, metrics },
        isReload: reload !== undefined,
        onServing(names) {
          onStage(true);
          void send({ type: 'serving', ports, names, token: api.token });
        },
        replaced: messages.handOver.then(() => 'replaced'),
        onHandedOver() {
          onStage(false);
          void send({ type: 'handedOver' });
        },
      };
      return serveProject(session, serveOptions, { ...api, url: apiUrl }, supervisor);
    });
  } finally {
    await session.close();
  }
}

function readFixedVariables(expected: FixedVariables | undefined): FixedVariables {
  const values = Object.fromEntries(FIXED_VARIABLES.map((name) => [name, process.env[name]?.trim() || undefined]));
  const changed = expected && FIXED_VARIABLES.find((name) => values[name] !== expected[name]);
  if (!changed) return values;
  const message = `${changed} has changed, and the open runs depend on it. Restart "evercrew dev" to use the new value.`;
  throw new EvercrewError('restart_needed', message);
}

/** The SDK cannot tell which port it got for its metrics, so it must be given one. */
async function findFreePort(): Promise<number> {
  const server = createServer();
  const port = await listen(server, { host: LOOPBACK, port: 0 });
  await new Promise((resolve) => server.close(resolve));
  return port;
}

/** A reload asks no questions, and with `--log` its notes are log lines. */
class ReloadOutput extends Output {
  readonly #isLogging: boolean;

  constructor({ wantsJson, options }: LoadRequest) {
    super(wantsJson);
    this.#isLogging = options.log !== undefined;
    if (options.log) startJsonLog(options.log);
  }

  override get interactive(): boolean {
    return false;
  }

  override printNote(...parts: TextPart[]): void {
    if (this.#isLogging) log('info', parts.map(toPlainText).join(''));
    else super.printNote(...parts);
  }

  override printWarning(message: string): void {
    if (this.#isLogging) log('warn', message);
    else super.printWarning(message);
  }
}

/** One Ctrl-C arrives both from the terminal and from `dev`, so only `dev` can tell a second one, and kills this process. */
class VersionInterruption extends Interruption {
  #isStopping = false;

  override exitOnNextSignal(): void {}

  override interrupt(): void {
    if (!this.#isStopping) super.interrupt();
    this.#isStopping = true;
  }
}
