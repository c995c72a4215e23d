import { copyFileSync, existsSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { onTestFinished, vi } from 'vitest';
import { createShop } from '../cli/shop-cli.js';

export const JUDGED = `import { exactMatch, rubric } from 'evercrew/testing';
import { judge } from './evercrew.config.js';
export const scorers = { exact: exactMatch(), clear: rubric('Names a team.', { llm: judge }) };`;

/** The built CLI in a folder with the desk project and these files. A change to `env` holds for the next command. */
export function createDesk(files: Record<string, string | object[]>) {
  const env: Record<string, string | undefined> = {};
  const cli = createShop(env);
  onTestFinished(cli.remove);
  const toPath = (name: string) => join(cli.folder, name);
  const read = (name: string) => readFileSync(toPath(name), 'utf8');
  const write = (name: string, content: string | object[]) =>
    writeFileSync(
      toPath(name),
      Array.isArray(content) ? content.map((row) => JSON.stringify(row)).join('\n') : content,
    );
  copyFileSync(new URL('desk.config.ts', import.meta.url), toPath('evercrew.config.ts'));
  for (const [name, content] of Object.entries(files)) write(name, content);
  const calls = () => (existsSync(toPath('calls.log')) ? read('calls.log').split('\n').filter(Boolean) : []);
  return {
    ...cli,
    env,
    read,
    write,
    calls,
    list: (name: string) => readdirSync(toPath(name)).filter((entry) => !entry.startsWith('.')),
    /** Kills the command once the call that contains this text is in flight. */
    async killAt(text: string, args: string[]) {
      env.HANG_AT = text;
      const command = cli.start(...args);
      await vi.waitUntil(() => calls().some((line) => line.startsWith('hanging')), 60_000);
      await command.stop('SIGKILL');
      env.HANG_AT = undefined;
      write(
        'calls.log',
        `${calls()
          .filter((line) => !line.startsWith('hanging'))
          .join('\n')}\n`,
      );
    },
  };
}

export const listOutputs = (report) => report.cases.map(({ runs }) => runs.map(({ output }) => output));
