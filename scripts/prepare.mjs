// npm runs this before it packs a clone or installs from git. It also runs it for a link to a packed copy, which is
// built already and has no sources.
import { spawnSync } from 'node:child_process';
import { existsSync } from 'node:fs';

if (existsSync('src'))
  process.exit(spawnSync('npm run -s build', { shell: true, stdio: ['ignore', 2, 2] }).status ?? 1);
