// The client script behind `npm start`: it starts a run of the quote flow, follows it, and sends it your decisions.
import { randomUUID } from 'node:crypto';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { EvercrewError, loadEnvFile } from 'evercrew';
import { connect, type OutputOf, type Run } from 'evercrew/client';
import { readArguments, refuse } from './arguments.js';
import { dollars } from './draft.js';
import { announceOfflineModel } from './offline-model.js';
import { ask, hasTerminal, say, showProgress, showRequest } from './terminal.js';

const wish = readArguments();
const folder = fileURLToPath(new URL('.', import.meta.url));
for (const place of [folder, process.cwd()]) await loadEnvFile(place).catch(stop);

// These read the environment, so they are loaded after it.
const { default: project } = await import('./evercrew.config.js').catch(stop);
const { quote } = await import('./flow.js');
const { outbox } = await import('./outbox.js');
type QuoteRun = Run<OutputOf<typeof quote>>;

if (process.env.MODEL) say(`Model: ${process.env.MODEL}`);
else announceOfflineModel();

// With a project and no TEMPORAL_ADDRESS, the client brings its own Temporal server and worker.
const client = await connect({ project, folder, onProgress: say }).catch(stop);
const interruption = new AbortController();
const interrupted = interruption.signal;
for (const name of ['SIGINT', 'SIGTERM']) process.on(name, interrupt);

try {
  process.exitCode = await main();
} catch (error) {
  await client.close();
  stop(error);
}
await client.close();

async function main(): Promise<number> {
  const run: QuoteRun =
    'resume' in wish
      ? await client.get(wish.resume)
      : await client.start(quote, wish, { id: `quote-${randomUUID().slice(0, 8)}` });
  say(`\nRun:     ${run.id}`);
  if ('needs' in wish) say(`Request: ${wish.needs} (for ${wish.customer})`);
  say(`Outbox:  ${outbox}\nWeb UI:  ${run.url ?? 'set TEMPORAL_UI_URL to get a link'}\n`);

  try {
    await follow(run);
  } catch (error) {
    if (!interrupted.aborted) throw error;
    say(`\nStopped. Nothing is lost. To go on:\n  npm start -- --resume ${run.id}`);
    return 130;
  }
  const exitCode = await report(run);
  if (hasTerminal && run.url)
    await ask(`\nThe Web UI is up at ${run.url}\nPress Enter to stop. `, interrupted).catch(() => {});
  else say('To see the run in the Web UI later: npx evercrew dev --project examples/quote');
  return exitCode;
}

async function follow(run: QuoteRun): Promise<void> {
  let question = new AbortController();
  interrupted.addEventListener('abort', () => question.abort());
  for await (const event of run.events({ signal: interrupted })) {
    // The decision may come from elsewhere, such as the Web UI, while the question is on the screen.
    if (event.type === 'request.settled' || event.type === 'request.withdrawn') question.abort();
    showProgress(event);
    if (event.type !== 'request.opened') continue;
    const { signal } = (question = new AbortController());
    decide(run, signal).catch((error: Error) => signal.aborted || say(error.message));
  }
}

/** Sends the `decide` signal for the open request: an approval, or the takeover of a draft that failed its review. */
async function decide(run: QuoteRun, signal: AbortSignal): Promise<void> {
  const request = await run.nextRequest({ signal });
  const [yes = '', no = ''] = request.options;
  showRequest(request);
  if (!hasTerminal) {
    say(`There is no terminal to ask in, so this script sends the decision "${yes}" itself.`);
    await run.answer(request, yes);
    return;
  }
  const isApproval = request.kind === 'approval';
  let reply = '';
  while (!/^(y|yes|n|no)$/i.test(reply))
    reply = await ask(isApproval ? 'Approve and send? [y/n] ' : 'Ready? [y/n] ', signal);
  const agreed = /^y/i.test(reply);
  const comment = agreed && !isApproval ? await ask('Postscript, or Enter for none: ', signal) : '';
  await run.answer(request, agreed ? yes : no, { comment: comment || undefined });
}

async function report(run: QuoteRun): Promise<number> {
  const { status, outcome, output, error, usage } = await run.result();
  if (output) say(`\nSent a quote for ${dollars(output.total)}: ${join(outbox, output.file)}`);
  else say(`\nNothing was sent. ${error?.message ?? `The run ended at "${outcome}".`}`);
  say(`${usage.modelCalls} model calls, ${usage.inputTokens} tokens in, ${usage.outputTokens} out.`);
  return status === 'completed' ? 0 : 1;
}

function interrupt(): void {
  if (interrupted.aborted) return;
  interruption.abort();
  // npm repeats the terminal's signal at once, so only a later one means "do not wait for the calls in flight".
  setTimeout(() => process.on('SIGINT', () => process.exit(130)), 500).unref();
}

function stop(error: unknown): never {
  if (error instanceof EvercrewError) refuse(error.message);
  throw error;
}
