// The client script behind `npm start`: it starts a run of the quote flow, follows it, and sends it your decisions.
import { randomUUID } from 'node:crypto';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { EvercrewError, loadEnvFile } from 'evercrew';
import { connect, type OutputOf, type Run } from 'evercrew/client';
import { exitWithUsageError, readArguments } from './arguments.js';
import { serveConsole } from './console.js';
import { formatDollars } from './draft.js';
import { announceOfflineModel } from './offline-model.js';
import { askQuestion, hasTerminal, print, showProgress, showRequest } from './terminal.js';

const quoteRequest = readArguments();
const folder = fileURLToPath(new URL('.', import.meta.url));
for (const envFolder of [folder, process.cwd()]) await loadEnvFile(envFolder).catch(exitOnError);

// These modules read the environment, so they are imported after the .env files have been loaded.
const { default: project } = await import('./evercrew.config.js').catch(exitOnError);
const { quote } = await import('./flow.js');
const { outbox } = await import('./outbox.js');
type QuoteRun = Run<OutputOf<typeof quote>>;

if (process.env.MODEL) print(`Model: ${process.env.MODEL}`);
else announceOfflineModel();

// With a project and no TEMPORAL_ADDRESS, the client starts its own Temporal server and worker.
const client = await connect({ project, folder, onProgress: print }).catch(exitOnError);
const webConsole = hasTerminal ? await serveConsole(client, project) : undefined;
const interruption = new AbortController();
const interrupted = interruption.signal;
for (const name of ['SIGINT', 'SIGTERM']) process.on(name, interrupt);

try {
  process.exitCode = await main();
} catch (error) {
  await client.close();
  exitOnError(error);
}
webConsole?.close();
await client.close();

async function main(): Promise<number> {
  const run: QuoteRun =
    'resume' in quoteRequest
      ? await client.get(quoteRequest.resume)
      : await client.start(quote, quoteRequest, { id: `quote-${randomUUID().slice(0, 8)}` });
  print(`\nRun:     ${run.id}`);
  if ('needs' in quoteRequest) print(`Request: ${quoteRequest.needs} (for ${quoteRequest.customer})`);
  print(`Outbox:  ${outbox}\nWeb UI:  ${run.url ?? 'set TEMPORAL_UI_URL to get a link'}`);
  print(webConsole ? `Console: ${webConsole.link}\n` : '');

  try {
    await followRun(run);
  } catch (error) {
    if (!interrupted.aborted) throw error;
    print(`\nStopped. Nothing is lost. To go on:\n  npm start -- --resume ${run.id}`);
    return 130;
  }
  const exitCode = await printResult(run);
  if (hasTerminal && run.url)
    await askQuestion('\nThe console and the Web UI are still up. Press Enter to stop. ', interrupted).catch(() => {});
  else print('To see the run in the Web UI later: npx evercrew dev --project examples/quote');
  return exitCode;
}

async function followRun(run: QuoteRun): Promise<void> {
  let question = new AbortController();
  interrupted.addEventListener('abort', () => question.abort());
  for await (const event of run.events({ signal: interrupted })) {
    // The decision may come from elsewhere, such as the console, while the question is on the screen.
    if (event.type === 'request.settled' || event.type === 'request.withdrawn') question.abort();
    showProgress(event);
    if (event.type !== 'request.opened') continue;
    const { signal } = (question = new AbortController());
    decideRequest(run, signal).catch((error: Error) => signal.aborted || print(error.message));
  }
}

/** Sends the `decide` signal for the open request: an approval, or the takeover of a draft that failed its review. */
async function decideRequest(run: QuoteRun, signal: AbortSignal): Promise<void> {
  const request = await run.nextRequest({ signal });
  const [yes = '', no = ''] = request.options;
  showRequest(request);
  if (!hasTerminal) {
    print(`There is no terminal to ask in, so this script sends the decision "${yes}" itself.`);
    await run.answer(request, yes);
    return;
  }
  const isApproval = request.kind === 'approval';
  let reply = '';
  while (!/^(y|yes|n|no)$/i.test(reply))
    reply = await askQuestion(isApproval ? 'Approve and send? [y/n] ' : 'Ready? [y/n] ', signal);
  const agreed = /^y/i.test(reply);
  const comment = agreed && !isApproval ? await askQuestion('Postscript, or Enter for none: ', signal) : '';
  await run.answer(request, agreed ? yes : no, { comment: comment || undefined });
}

async function printResult(run: QuoteRun): Promise<number> {
  const { status, outcome, output, error, usage } = await run.result();
  if (output) print(`\nSent a quote for ${formatDollars(output.total)}: ${join(outbox, output.file)}`);
  else print(`\nNothing was sent. ${error?.message ?? `The run ended at "${outcome}".`}`);
  print(`${usage.modelCalls} model calls, ${usage.inputTokens} tokens in, ${usage.outputTokens} out.`);
  return status === 'completed' ? 0 : 1;
}

function interrupt(): void {
  if (interrupted.aborted) return;
  interruption.abort();
  // npm repeats the terminal's signal at once, so only a later one means "do not wait for the calls in flight".
  setTimeout(() => process.on('SIGINT', () => process.exit(130)), 500).unref();
}

function exitOnError(error: unknown): never {
  if (error instanceof EvercrewError) exitWithUsageError(error.message);
  throw error;
}
