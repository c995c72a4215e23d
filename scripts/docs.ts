// Compares the generated pages of docs/reference with the source. `--write` rewrites the pages.
import { existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { readDeclarations } from './exports/declarations.js';
import { renderApiPage } from './reference/api-page.js';
import { renderCommandsPage } from './reference/commands-page.js';
import { renderEnvironmentPage } from './reference/environment-page.js';
import { renderErrorsPage } from './reference/errors-page.js';
import { renderHttpPage } from './reference/http-page.js';

const FOLDER = 'docs/reference';
const NOTICE = '<!-- Generated from the source by `npm run docs -- --write`. Change the source, not this page. -->';

const { bundle, entryPoints } = await readDeclarations();
const pages = {
  'api.md': renderApiPage(bundle, entryPoints),
  'commands.md': renderCommandsPage(),
  'environment.md': renderEnvironmentPage(),
  'http-api.md': renderHttpPage(),
  'errors.md': renderErrorsPage(),
};

for (const [name, blocks] of Object.entries(pages)) {
  const path = `${FOLDER}/${name}`;
  const text = `${[NOTICE, ...blocks].filter(Boolean).join('\n\n')}\n`;
  if (process.argv.includes('--write')) {
    mkdirSync(FOLDER, { recursive: true });
    writeFileSync(path, text);
  } else if (!existsSync(path) || readFileSync(path, 'utf8') !== text) {
    console.error(`${path} is out of date. Run: npm run docs -- --write`);
    process.exitCode = 1;
  }
}
