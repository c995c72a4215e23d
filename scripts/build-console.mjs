// Builds console/ into one page, and writes it as the module that src/http/console/built-page.d.ts describes.
import { hash } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import { build } from 'vite';

const ICON = `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 32 32"><rect width="32" height="32" rx="8" fill="#4f46e5"/><path d="M22 9H11v14h11M11 16h8" fill="none" stroke="#fff" stroke-width="3.5" stroke-linecap="round" stroke-linejoin="round"/></svg>`;

export async function buildConsole() {
  // Vite would otherwise build React for development whenever the caller's NODE_ENV says so.
  process.env.NODE_ENV = 'production';
  const { output } = await build({
    configFile: false,
    envDir: false,
    root: 'console',
    logLevel: 'error',
    // This entity decoder uses a table. The one for browsers assigns to innerHTML, which the page's policy forbids.
    resolve: { conditions: ['worker', 'module', 'browser', 'production'] },
    build: { write: false, license: true, modulePreload: false, rolldownOptions: { input: 'console/main.tsx' } },
  });
  const findAsset = (extension) => output.find(({ fileName }) => fileName.endsWith(extension)).source;
  // These two sequences would end the script element early, or keep it from ending.
  const script = output[0].code.replace(/<(?=\/script|!--)/gi, '\\x3c');
  const style = findAsset('.css');
  const html = `<!doctype html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<title>Evercrew</title><link rel="icon" href="data:image/svg+xml,${encodeURIComponent(ICON)}"><style>${style}</style></head>
<body><div id="root"></div><noscript>The console needs JavaScript.</noscript><script type="module">${script}</script></body></html>`;
  const toSource = (text) => `sha256-${hash('sha256', text, 'base64')}`;
  const values = Object.entries({ html, scriptHash: toSource(script), styleHash: toSource(style) });
  const module = values.map(([name, value]) => `export const ${name} = ${JSON.stringify(value)};\n`);
  writeFileSync('dist/http/console/built-page.js', module.join(''));
  writeFileSync('dist/http/console/licenses.md', findAsset('.md'));
}
