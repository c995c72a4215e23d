// The entry point of the child process that runs one version of the project. `dev` starts it ahead of the next edit, so
// that a reload waits only for the project's own modules.
import type { ParentMessage } from './messages.js';

// This process must not outlive a `dev` that was killed, and ends as abruptly.
const die = (): void => void process.kill(process.pid, 'SIGKILL');
process.on('disconnect', die);
if (!process.connected) die();

const receive = <Type extends ParentMessage['type']>(type: Type): Promise<Extract<ParentMessage, { type: Type }>> =>
  new Promise((resolve) =>
    process.on('message', (message: ParentMessage) => message.type === type && resolve(message as never)),
  );

// The listeners are added before the slow imports, so that no message is missed.
const messages = {
  load: receive('load'),
  serve: receive('serve'),
  handOver: receive('handOver'),
  stop: receive('stop'),
};
const { runVersion } = await import('./run-version.js');
process.exit(await runVersion(messages));
