import { afterAll, expect, it } from 'vitest';
import { findRunningServer } from '../../dist/temporal/embedded/shared-server.js';
import { createShop } from './shop-cli.js';

const cli = createShop();
afterAll(cli.remove);

it('carries a run from command to command with no dev, and leaves no server behind', async () => {
  const detached = await cli.json('run', 'order', '--input', 'item=tea', '--id', 'one', '--detach');
  expect(detached).toMatchObject({ code: 0, value: { id: 'one', status: 'running' } });
  expect(detached.stderr).toContain('evercrew result one');

  const following = cli.start('result', 'one');
  await following.waitForOutput('Approval needed');
  expect(await following.stop('SIGINT')).toMatchObject({
    code: 130,
    stderr: expect.stringContaining('evercrew result one'),
  });

  expect((await cli.json('approve', 'one')).value).toMatchObject({ decision: 'approve', confirmed: true });
  expect(await cli.json('result', 'one')).toMatchObject({ code: 0, value: { outcome: 'shipped' } });
  expect(cli.shipped('one')).toEqual([{ run: 'one', item: 'tea', count: 1 }]);
  expect(await findRunningServer(`${cli.folder}/.evercrew`)).toBeUndefined();
});

it('takes over the work when the dev that it joined stops', async () => {
  const dev = cli.start('dev', '--port', '0', '--ui-port', '0');
  await dev.waitForOutput('Ready.');
  const elsewhere = await cli.run('run', 'chat', '--task-queue', 'other', '--detach');
  expect(elsewhere.stderr).toContain('evercrew dev --task-queue other');

  const running = cli.start('run', 'order', '--input', 'item=tea', '--id', 'two');
  await running.waitForOutput('Approval needed');
  expect((await dev.stop('SIGINT')).code).toBe(0);
  await running.waitForOutput('takes over');

  expect((await cli.json('cancel', 'two')).value).toEqual({ id: 'two', status: 'cancelled' });
  expect((await running.ended).code).toBe(1);
});
